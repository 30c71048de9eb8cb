"""`webtext demo`."""

import argparse
import json
import shlex
import shutil
import sys
from pathlib import Path

from webtext.schemas.errors import UsageError

DUMP = "RS_demo.jsonl"
SETTINGS = {"crawl.allow_networks": ["127.0.0.1/32"], "crawl.delay": 0.01, "vocab.size": 2048}
SELECTION = {"select.by": "quality", "select.top": 0.9}
FIRST_POST, WEEK = 1_420_070_400, 7 * 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", default="demo-output", help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    from webtext.api import build
    from webtext.demo import server, site
    from webtext.pipeline.corpus.dataset import previous_manifest
    from webtext.pipeline.io import storage
    from webtext.pipeline.stages.publish import swap

    previous = previous_manifest(args.output)
    if previous and [entry.name for entry in previous.inputs] != [DUMP]:
        raise UsageError(f"{args.output} holds a corpus, which the demo would replace: choose another folder")
    swap.check_owner(output := storage.absolute(args.output))
    swap.claim(output)
    pages, posts = site.pages_and_posts()
    with server.serve(pages, site.ROBOTS) as address:
        with storage.create(dump := f"{output}/{DUMP}") as lines:  # it stays, so that the demo can be rebuilt
            for number, (path, karma) in enumerate(posts):
                post = {"id": f"demo{number}", "url": address + path, "score": karma, "subreddit": "demo"}
                post["created_utc"] = FIRST_POST + 2 * WEEK * number
                lines.write(f"{json.dumps(post)}\n".encode())
        print(
            f"Serving {len(pages)} pages at {address}, and {len(posts)} posts that link there",
            file=sys.stderr,
        )
        build(args.output, reddit=dump, settings=SETTINGS | SELECTION, replace=True, summary=True)
    # `make demo` leaves its environment off the PATH.
    is_off_the_path = Path(sys.argv[0]).name == "webtext" and not shutil.which("webtext")
    program = sys.argv[0] if is_off_the_path else "webtext"
    print("Next, try:", shlex.join([program, "explain", args.output, f"{address}/mirror/execmodel"]))
    print("Or read the corpus in your browser:", shlex.join([program, "browse", args.output]))
