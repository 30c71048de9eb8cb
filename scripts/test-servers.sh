#!/usr/bin/env bash
# Tests the crawler against Debian's nginx, Apache, Caddy and squid on loopback. The packages are unpacked
# into a temporary folder and not installed, so no service starts. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

servers=(nginx apache2-bin caddy squid)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"  # the servers don't run as root

apt_get() { apt-get -o Acquire::Retries=5 "$@"; }
((EUID)) || apt_get -qq update
if ! command -v curl >/dev/null || ! command -v openssl >/dev/null; then
    DEBIAN_FRONTEND=noninteractive apt_get -qq install -y curl openssl >/dev/null
fi
libraries=$(apt_get install --simulate --no-install-recommends "${servers[@]}" |
    awk '$1 == "Inst" && $2 ~ /^lib/ && $3 !~ /^\[/ { print $2 }')  # those that the system lacks
(
    cd "$folder"
    # shellcheck disable=SC2086  # one word for each package
    apt_get -qq download -o APT::Sandbox::User="$(id -un)" "${servers[@]}" squid-common squid-langpack $libraries
    for package in *.deb; do dpkg --extract "$package" .; done
)

WEBTEXT_TEST_SERVERS=$folder python -P -m pytest -rs "$@" tests/crawl/test_real_servers.py
