"""The `webtext` command: picks a subcommand, and turns faults into one line and an exit status."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from webtext.pipeline.engine import machine
from webtext.schemas.errors import WebtextError
from webtext.terminal import printable

COMMANDS = {
    "demo": "crawl a small web on loopback and build shards from it",
    "build": "turn links, pages or text into training shards",
    "config": "print every setting, commented, as TOML",
    "preview": "tell what other settings of select would give, without building",
    "explain": "tell what became of one link or document, and why",
    "browse": "read, search, label and compare builds in your web browser",
    "search": "find a phrase in a build's documents, kept or dropped",
    "diff": "tell what one build added, removed and changed since another",
    "overlap": "measure the share of a benchmark's 8-grams found in a corpus",
    "verify": "check a build's checksums, counts and round trips",
    "remove": "take documents out of a finished build, for good",
    "export": "write the shards in a trainer's own format",
    "tokenizer": "train a tokenizer, or encode, decode or show text",
    "probe": "train a small GPT-2 on the shards and report bits per byte",
    "compare": "train that model on several builds, and tell which is better",
    "classifier": "train a model that scores documents, from labels or examples",
    "ask": "put a prompt to a language model for each document, to grade or rewrite it",
}


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="webtext", description="From Reddit's outbound links to training shards for a language model."
    )
    parser.add_argument("--version", action="version", version=_version() if "--version" in arguments else "")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments[:1]:  # only the chosen command pays for its imports
            module = import_module(f"webtext.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(arguments)
    if "beam_options" in args:
        args.beam_options = unknown
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return args


def _version() -> str:
    from importlib.metadata import version  # as slow to import as all the rest of `--help`

    return f"webtext {version('webtext')}"


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the imports' time
    atexit.register(gc.freeze)  # the process is ending, so its last collections would free nothing of use
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:  # as in `webtext config | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (WebtextError, OSError) as error:
        print(f"webtext: {printable(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, WebtextError) else 1
    except KeyboardInterrupt:
        print("webtext: interrupted", file=sys.stderr)
        return 130
    return 0


def _run(arguments: Sequence[str]) -> None:
    with machine.naming_shortages():
        args = parse(arguments)
        args.run(args)
