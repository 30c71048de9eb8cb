#!/usr/bin/env bash
# Runs a command with no network but a loopback of its own, where the system allows that.
# The tests' guard covers Python's sockets on every system. This also covers gRPC and Java.
set -euo pipefail

if unshare --net --map-root-user ip link set lo up 2>/dev/null; then
    export WEBTEXT_OWN_NETWORK=1 # so tests may add links and hosts to it
    exec unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
echo "No network namespace to be had: the tests' servers will be on this machine's loopback." >&2
exec "$@"
