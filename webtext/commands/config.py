"""`webtext config`."""

import argparse

from webtext.commands.build import add_settings_arguments
from webtext.schemas.configuration import as_toml, load_settings, parse_assignment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args.preset, args.config, dict(map(parse_assignment, args.set)))
    print(as_toml(settings), end="")
