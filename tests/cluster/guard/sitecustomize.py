"""While LOOPBACK_ONLY names a file, Python's sockets can reach nothing but loopback.

An attempt fails before anything is sent, and is written to that file in case the caller hides the error.
With this folder on PYTHONPATH, every Python process starts with the guard.
"""

import ipaddress
import os
import sys


def is_loopback(host):
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def host_of(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        return arguments[0]
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        return arguments[1][0]
    return None


def guard(event, arguments):
    if event.startswith("socket.") and (log := os.environ.get("LOOPBACK_ONLY")):
        host = host_of(event, arguments)
        if host is not None and not is_loopback(os.fsdecode(host)):
            with open(log, "a") as file:
                print(event, host, file=file)
            raise PermissionError(f"tests reach only loopback, not {host}")


sys.addaudithook(guard)
