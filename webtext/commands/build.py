"""`webtext build`."""

import argparse

from webtext.schemas.configuration import PRESETS, parse_assignment

INPUTS = {
    "reddit": ("GLOB", "Reddit submission dumps, whose outbound links are crawled"),
    "urls": ("FILE", "lists of URLs to crawl: one on a line, or CSV with a url column"),
    "warc": ("GLOB", "WARC or WET archives, or a listing such as warc.paths.gz"),
    "html": ("DIR", "folders of HTML files"),
    "text": ("GLOB", "JSON, Parquet, Arrow or CSV with a text field, or text, code, PDFs and EPUBs"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Other options go to Beam. With no inputs, it goes on from the output's own recipe."
    parser.set_defaults(beam_options=[])
    several = {"nargs": "+", "action": "extend", "default": []}
    inputs = parser.add_argument_group("inputs, alone or together: local, s3://, gs://, http(s):// or hf://")
    for name, (metavar, about) in INPUTS.items():
        inputs.add_argument(f"--{name}", metavar=metavar, help=about, **several)  # type: ignore[arg-type]
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="local, gs:// or s3://")
    add_settings_arguments(parser)
    parser.add_argument("--until", metavar="STAGE", help="stop after this stage, such as links or filter")
    parser.add_argument("--sample", metavar="FRACTION", type=float, help="take a share, by hash")
    parser.add_argument(
        "--reuse", metavar="DIR", action="append", default=[], help="read another build's crawl and stages"
    )
    parser.add_argument("--replace", action="store_true", help="allow a run to replace a corpus with less")
    parser.add_argument(
        "--redo", metavar="STAGE", action="append", default=[], help="run this stage again, changed or not"
    )
    parser.add_argument(
        "--workers", metavar="N", type=int, help="tasks at once (default: one per core, as memory allows)"
    )
    parser.add_argument("--runner", default="DirectRunner", help="or Dask, FlinkRunner or DataflowRunner")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Dask's, or the scheduler file that it wrote")


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="start from a published recipe")
    parser.add_argument("--config", metavar="FILE.toml", help="settings, as `webtext config` prints them")
    parser.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="one setting: TOML or a bare string"
    )


def run(args: argparse.Namespace) -> None:
    settings = dict(map(parse_assignment, args.set))

    from webtext.api import build

    passed = [*INPUTS, "preset", "config", "until", "sample", "reuse", "replace", "redo"]
    passed += ["workers", "runner", "scheduler", "beam_options"]
    build(args.output, settings=settings, summary=True, **{name: getattr(args, name) for name in passed})
