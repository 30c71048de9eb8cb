"""Hosts for Dask workers: each a network namespace on one bridge, which can't see the tests' folders.

They are made only inside the network that isolated.sh gives the tests. Elsewhere a host is a mere process.
"""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from cluster import rig

ARE_NAMESPACES = "WEBTEXT_OWN_NETWORK" in os.environ
HUB = "10.213.0.1" if ARE_NAMESPACES else "127.0.0.1"  # where the scheduler and the store listen
NO_DASHBOARD = "--no-dashboard", "--dashboard-address=127.0.0.1:0"
DASK = sys.executable, "-P", "-m", "dask"

# Keeps a namespace alive, and hands over a socket that listens on its loopback.
_HOLDER = """
import signal, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
signal.pause()
"""


def _ip(command, inside=()):
    subprocess.run([*inside, "ip", *command.split()], check=True)


@contextmanager
def bridge():
    if not ARE_NAMESPACES:
        yield
        return
    _ip("link add name hub up type bridge")
    _ip(f"address add {HUB}/24 dev hub")
    try:
        yield
    finally:
        _ip("link delete hub")


class Host(ExitStack):
    def __init__(self, number, folder):
        super().__init__()
        self.name, self.address, self._inside = f"host{number}", "127.0.0.1", ()
        self._number, self._folder = number, folder / self.name
        self._folder.mkdir()

    def set_apart(self, hidden, port):
        """Returns a socket that listens at this port of the host's own loopback."""
        ours, theirs = socket.socketpair()
        setup = (
            f'set -e; ip link set lo up; mount -t tmpfs own "{hidden}"; mkdir -p "{self._folder}"; exec "$@"'
        )
        command = "unshare", "--net", "--mount", "sh", "-c", setup, "sh", sys.executable, "-c", _HOLDER, port
        with ours:
            with theirs:
                holder = self.enter_context(rig.running(*command, stdin=theirs))
            [listener] = socket.recv_fds(ours, 1, 1)[1]
        self.address, self._inside = f"{HUB}{self._number}", ("nsenter", "-n", "-m", f"-t{holder.pid}")
        _ip(f"link add name {self.name} master hub up type veth peer name eth0 netns {holder.pid}")
        _ip(f"address add {self.address}/24 dev eth0", self._inside)
        _ip("link set eth0 up", self._inside)
        return socket.socket(fileno=listener)

    def start_worker(self, scheduler):
        options = f"--host={self.address}", "--nthreads=1", "--no-nanny", *NO_DASHBOARD
        log = self.enter_context(open(self._folder / "log", "a"))  # noqa: SIM115
        own = {"env": os.environ | {"TMPDIR": str(self._folder), "TEST_HOST": self.name}, "cwd": "/"}
        command = *self._inside, *DASK, "worker", scheduler, *options
        self.worker = self.enter_context(rig.running(*command, stdout=log, stderr=log, **own))

    def children(self):
        return rig.processes_in(self.worker.pid, "executors.child")

    def connect(self, is_connected):
        """A process that is stopped is as silent as a host that is cut off."""
        if ARE_NAMESPACES:
            _ip(f"link set {self.name} {'master hub' if is_connected else 'nomaster'}")
        else:
            os.killpg(self.worker.pid, signal.SIGCONT if is_connected else signal.SIGSTOP)
