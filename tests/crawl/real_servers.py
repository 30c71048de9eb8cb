"""Runs nginx, Apache, Caddy and squid from the packages that scripts/test-servers.sh has unpacked.

Each web server has the same sites, and each site a loopback address of its own.
"""

import gzip
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

SERVERS = ("nginx", "apache", "caddy")
SITES = ("plain", "secure", "refusing", "fallback", "landing", "failing")
NGINX_SITES = ("limited_429", "limited_503", "rsa", "sha1", "archive", "only_https", "only_http")
IS_ROOT = os.geteuid() == 0
PROXY_ADDRESS = "127.8.9.1"


def page(name):
    return f"<html><title>A site</title><p>{f'The text of {name}. ' * 40}</p></html>\n".encode()


FILES = {
    "robots.txt": b"User-agent: *\nDisallow: /private\n\nUser-agent: GPTBot\nDisallow: /essays/\n\n"
    b"User-agent: other\nDisallow: /\n\nContent-Signal: /poems/ ai-train=no\n",
    ".well-known/tdmrep.json": b'[{"location": "/books/", "tdm-reservation": 1}]',
    "meta.html": b'<html><meta http-equiv="refresh" content="0; url=/story.html"></html>',
    "no-trailer.html.gz": gzip.compress(page("no-trailer"))[:-8],
    **{
        name: page(name)
        for name in (
            *("index.html", "story.html", "cookie.html", "header.html", "noai.html", "otherbot.html"),
            *("news/index.html", "essays/a.html", "poems/a.html", "books/a.html", "private.html"),
            *(f"{number}.html" for number in range(40)),
        )
    },
}

NGINX = """
daemon off; pid {work}/nginx.pid; error_log {work}/nginx.log; events {{}}
http {{
    types {{ text/html html; text/plain txt; application/json json; }}
    client_body_temp_path {work}/t; proxy_temp_path {work}/t; fastcgi_temp_path {work}/t;
    uwsgi_temp_path {work}/t; scgi_temp_path {work}/t;
    log_format short '$server_addr $request_uri $status $connection';
    access_log {work}/requests.log short;
    root {work}/www; gzip on; gzip_static on; absolute_redirect off;
    ssl_certificate {work}/certificate.pem; ssl_certificate_key {work}/key.pem;
    limit_req_zone $server_addr zone=pace:1m rate=20r/s;
    server {{
        listen {plain}; listen {secure} ssl;
        location = /cookie.html {{
            if ($cookie_seen = "") {{ add_header Set-Cookie "seen=1; Path=/"; return 302 /cookie.html; }}
        }}
        location = /header.html {{ add_header Refresh "0; url=/story.html"; }}
        location = /noai.html {{ add_header X-Robots-Tag noai; }}
        location = /otherbot.html {{ add_header X-Robots-Tag "otherbot: noai"; }}
        location = /project {{ return 301 http://{landing}/; }}
        location = /old {{ return 301 /; }}
        location /upstream/ {{ proxy_pass {upstream}/; proxy_buffering off; gzip off; }}
        location = /members {{ return 401; }}
    }}
    server {{ listen {refusing}; return 403; }}
    server {{ listen {fallback}; try_files $uri /index.html; }}
    server {{ listen {landing}; location /2015/ {{ return 302 /news/; }} }}
    server {{ listen {failing}; location ~ html$ {{ if (-f {work}/down) {{ return 503; }} }} }}
    server {{ listen {limited_429}; limit_req zone=pace; limit_req_status 429; }}
    server {{ listen {limited_503}; limit_req zone=pace; }}
    server {{ listen {rsa} ssl; ssl_protocols TLSv1.2; ssl_ciphers AES128-GCM-SHA256; }}
    server {{ listen {sha1} ssl; ssl_protocols TLSv1.2; ssl_ciphers ECDHE-RSA-AES128-SHA; }}
    server {{
        listen {archive} ssl; merge_slashes off; gzip off;
        location ~ /kept$ {{ add_header Memento-Datetime "{soon}"; try_files /story.html =500; }}
        location ~ /late$ {{ add_header Memento-Datetime "{late}"; try_files /story.html =500; }}
        location ~ /limited$ {{ add_header Memento-Datetime "{soon}" always; return 429; }}
        location /web/ {{ error_page 404 /404.html; }}
    }}
    {default_ports}
}}
"""

APACHE = """
ServerRoot {root}/usr/lib/apache2
ServerName localhost
DefaultRuntimeDir {work}
PidFile {work}/apache.pid
ErrorLog {work}/apache.log
{modules}
TypesConfig /dev/null
AddType text/html .html
AddType text/plain .txt
DocumentRoot {work}/www
SetOutputFilter DEFLATE
CustomLog {work}/requests.log "%A %U %>s 0"
{listen}
<Location /header.html>
    Header set Refresh "0; url=/story.html"
</Location>
<Location /noai.html>
    Header set X-Robots-Tag noai
</Location>
<Location /otherbot.html>
    Header set X-Robots-Tag "otherbot: noai"
</Location>
<If "%{{REQUEST_URI}} == '/cookie.html' && %{{HTTP_COOKIE}} !~ /seen/">
    Header always set Set-Cookie "seen=1; Path=/"
    Redirect 302 /cookie.html
</If>
Redirect 301 /project http://{landing}/
Redirect 301 /old /
RedirectMatch 302 ^/2015/ /news/
<VirtualHost {plain}>
</VirtualHost>
<VirtualHost {secure}>
    SSLEngine on
    SSLCertificateFile {work}/certificate.pem
    SSLCertificateKeyFile {work}/key.pem
</VirtualHost>
<VirtualHost {refusing}>
    <Location />
        Require all denied
    </Location>
</VirtualHost>
<VirtualHost {fallback}>
    FallbackResource /index.html
</VirtualHost>
<VirtualHost {failing}>
    RewriteEngine on
    RewriteCond {work}/down -f
    RewriteRule html$ - [R=503]
</VirtualHost>
"""
APACHE_MODULES = "mpm_event authz_core mime dir alias headers filter deflate rewrite ssl"

CADDY = """
{{
    admin off
    auto_https off
}}
(site) {{
    bind {{args.0}}
    root * {work}/www
    encode zstd gzip
    file_server
    header /header.html Refresh "0; url=/story.html"
    header /noai.html X-Robots-Tag noai
    header /otherbot.html X-Robots-Tag "otherbot: noai"
    @new {{
        path /cookie.html
        not header Cookie *seen*
    }}
    header @new Set-Cookie "seen=1; Path=/"
    redir @new /cookie.html
    redir /project http://{landing}/ 301
    redir /old / 301
    redir /2015/* /news/
}}
http://{plain} {{
    import site {plain.host}
}}
https://{secure} {{
    import site {secure.host}
    tls {work}/certificate.pem {work}/key.pem
}}
http://{refusing} {{
    bind {refusing.host}
    respond 403
}}
http://{fallback} {{
    import site {fallback.host}
    try_files {{path}} /index.html
}}
http://{landing} {{
    import site {landing.host}
}}
http://{failing} {{
    import site {failing.host}
    @down {{
        path *html
        file {{
            root {work}
            try_files /down
        }}
    }}
    respond @down 503
}}
"""

# It asks for a password at one port, and refuses everyone at the other. It looks up no name.
SQUID = """
http_port {asking}
http_port {denying} name=denying
udp_incoming_address {asking.host}
visible_hostname proxy.test
pid_filename none
max_filedescriptors 1024
cache_log {work}/squid.log
access_log none
netdb_filename none
pinger_enable off
cache deny all
shutdown_lifetime 0 seconds
mime_table {root}/usr/share/squid/mime.conf
icon_directory {root}/usr/share/squid/icons
error_directory {root}/usr/share/squid-langpack/en
err_page_stylesheet none
unlinkd_program {root}/usr/lib/squid/unlinkd
auth_param basic program {root}/usr/lib/squid/basic_ncsa_auth {work}/passwords
acl denying myportname denying
acl known proxy_auth REQUIRED
acl barred dstdomain -n {barred}
acl ours url_regex ^(http://)?127\\.8\\.
http_access deny denying
http_access deny !known
http_access deny barred
http_access allow all
never_direct allow !ours
"""


class Address(str):
    """HOST:PORT, at a port that was free."""

    def __new__(cls, host, port=None):
        with socket.socket() as trial:
            trial.bind((host, 0))
            address = super().__new__(cls, f"{host}:{port or trial.getsockname()[1]}")
        address.host, address.port = host, int(address.rpartition(":")[2])
        return address


class Servers:
    def __init__(self, root, upstream):
        """`upstream` is the URL of a site that nginx relays at /upstream/."""
        self.root, self.work, self._upstream = Path(root), Path(root, "work"), upstream
        self.certificate = str(self.work / "certificate.pem")
        self.at = {
            server: {name: Address(f"127.8.{row}.{column}") for column, name in enumerate(names, 1)}
            for row, (server, names) in enumerate(
                zip(SERVERS, (SITES + NGINX_SITES, SITES, SITES), strict=True)
            )
        }
        self.proxy = {"asking": Address(PROXY_ADDRESS), "denying": Address(PROXY_ADDRESS)}

    def url(self, server, site):
        return f"http{'s' * (site in ('secure', 'rsa', 'sha1', 'archive'))}://{self.at[server][site]}"

    def requests(self, server, site):
        """The path, status and connection of each, as nginx and Apache log them."""
        lines = map(str.split, (self.work / "requests.log").read_text().splitlines())
        return [fields[1:] for fields in lines if fields[0] == self.at[server][site].host]

    @contextmanager
    def running(self):
        self._write_files()
        root, work, nginx, apache, caddy = self.root, self.work, *self.at.values()
        default_ports = (
            f"server {{ listen {nginx['only_https'].host}:443 ssl; listen {nginx['only_http'].host}:80; }}"
        )
        configurations = {
            "nginx": NGINX.format(
                work=work,
                upstream=self._upstream,
                soon="Mon, 17 Jul 2017 12:00:00 GMT",
                late="Mon, 04 Jan 2021 12:00:00 GMT",
                default_ports=default_ports * IS_ROOT,
                **nginx,
            ),
            "apache": APACHE.format(
                root=root,
                work=work,
                modules="\n".join(
                    f"LoadModule {name}_module modules/mod_{name}.so" for name in APACHE_MODULES.split()
                ),
                listen="\n".join(f"Listen {address}" for address in apache.values()),
                **apache,
            ),
            "caddy": CADDY.format(work=work, **caddy),
            "squid": SQUID.format(root=root, work=work, barred=caddy["secure"].host, **self.proxy),
        }
        for name, text in configurations.items():
            (work / f"{name}.conf").write_text(text)
        commands = {
            "nginx": (f"sbin/nginx -e stderr -c {work}/nginx.conf", nginx),
            "apache": (f"sbin/apache2 -DFOREGROUND -f {work}/apache.conf", apache),
            "caddy": (f"bin/caddy run --adapter caddyfile --config {work}/caddy.conf", caddy),
            "squid": (f"sbin/squid -N -d1 -n webtext{os.getpid()} -f {work}/squid.conf", self.proxy),
        }
        with ExitStack() as stack:
            for name, (command, addresses) in commands.items():
                stack.enter_context(self._started(name, command, addresses.values()))
            yield self

    def _write_files(self):
        for name, content in (FILES | {"404.html": b"x" * 25_000}).items():
            (path := self.work / "www" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        names = ",".join(f"IP:{address.host}" for sites in self.at.values() for address in sites.values())
        options = "-x509 -newkey rsa:2048 -noenc -subj /CN=test -keyout key.pem -out certificate.pem -addext"
        openssl = {"cwd": self.work, "check": True, "capture_output": True}
        subprocess.run(["openssl", "req", *options.split(), f"subjectAltName={names}"], **openssl)
        hashed = subprocess.run(["openssl", "passwd", "-apr1", "right"], **openssl).stdout
        (self.work / "passwords").write_bytes(b"me:" + hashed)
        (self.work / "requests.log").touch()
        subprocess.run(["chmod", "-R", "a+rX", self.root], check=True)
        if IS_ROOT:
            subprocess.run(["chown", "-R", "nobody", self.work], check=True)

    @contextmanager
    def _started(self, name, command, addresses):
        libraries = ":".join(
            map(str, [*self.root.glob("usr/lib/*-linux-*"), *self.root.glob("lib/*-linux-*")])
        )
        with open(log := self.work / f"{name}.out", "w") as output:
            process = subprocess.Popen(
                f"{self.root}/usr/{command}".split(),
                env={"LD_LIBRARY_PATH": libraries, "HOME": str(self.work)},
                cwd=self.work,
                stdout=output,
                stderr=output,
                user="nobody" if IS_ROOT and name != "nginx" else None,  # nginx needs ports 80 and 443
                start_new_session=True,  # Apache signals its whole group
            )
        try:
            deadline = time.monotonic() + 120
            for address in list(addresses)[: len(SITES)]:
                while not _listens(address):
                    is_starting = process.poll() is None and time.monotonic() < deadline
                    assert is_starting, f"{name} did not start: {log.read_text()}"
                    time.sleep(0.05)
            yield
        finally:
            process.terminate()
            process.wait()


def _listens(address):
    with socket.socket() as trial:
        return trial.connect_ex((address.host, address.port)) == 0
