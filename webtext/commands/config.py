"""`webtext config`."""

import argparse
import sys

from webtext.commands.build import add_settings_arguments
from webtext.schemas.configuration import as_toml, load_settings, parse_assignment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args.preset, args.config, dict(map(parse_assignment, args.set)))
    sys.stdout.buffer.write(as_toml(settings).encode())  # TOML is UTF-8 in any locale
