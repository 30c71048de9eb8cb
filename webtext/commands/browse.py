"""`webtext browse`."""

import argparse
import os
import signal
import threading
import webbrowser
from contextlib import suppress

from webtext.schemas.errors import UsageError, WebtextError
from webtext.terminal import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument("other", metavar="DIR", nargs="?", help="a second build, to compare with it")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any that is free")
    parser.add_argument("--no-open", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps 100 MB more
    from webtext.browse.server import serve
    from webtext.browse.session import Builds
    from webtext.browse.views import choosing
    from webtext.pipeline.io import storage

    if not 0 <= args.port < 1 << 16:
        raise UsageError(f"--port takes a number up to 65535, not {args.port}")
    storage.configure({})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed
    tell("Reading the ledger...")
    builds = Builds([folder for folder in (args.folder, args.other) if folder is not None])
    with serve(builds, args.port) as address, suppress(KeyboardInterrupt):
        with suppress(WebtextError, OSError):  # the view itself will show it
            builds.consistently(choosing.warm_up)
        print(address.url, flush=True)
        tell("Anyone on this machine who has that address can read the build. Ctrl-C stops the server.")
        if not args.no_open:
            threading.Thread(target=webbrowser.open, args=[address.launch_url], daemon=True).start()
        threading.Event().wait()
