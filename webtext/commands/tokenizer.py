"""`webtext tokenizer`: the byte-level BPE on its own."""

import argparse
import itertools
import re
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.wording import counted
from webtext.terminal import printable, tell

if TYPE_CHECKING:
    from webtext.pipeline.stages.vocab.encoder import Encoder

GPT2 = "openai-community/gpt2"
COLOURS = ("light_sky_blue1", "pale_green1", "navajo_white1", "plum1", "khaki1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add_action(action: object, name: str, summary: str) -> argparse.ArgumentParser:
        subparser = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(action=action)
        return subparser

    trainer = add_action(train, "train", "learn a vocabulary from text files")
    trainer.add_argument(
        "files", nargs="+", metavar="FILE", help="JSON Lines, Parquet or .txt; a folder; a glob"
    )
    trainer.add_argument("-o", "--output", required=True, metavar="DIR", help="a folder, or a .tiktoken file")
    trainer.add_argument("--vocab-size", type=int, default=50257, metavar="N", help="default: %(default)s")
    trainer.add_argument(
        "--special-token", action="append", default=[], metavar="NAME", help="may be repeated"
    )

    encoder = add_action(encode, "encode", "print the ids of a text")
    decoder = add_action(decode, "decode", "print the text of some ids")
    viewer = add_action(show, "show", "print a text's tokens in colour, with their ids")
    decoder.add_argument("ids", nargs="*", metavar="ID", help="default: standard input")
    for subparser in (encoder, viewer):
        subparser.add_argument("text", nargs="?", metavar="TEXT", help="default: standard input")
    for subparser in (encoder, decoder, viewer):
        summary = "a folder, a build, a file or a hub name (default: %(default)s)"
        subparser.add_argument("-t", "--tokenizer", default=GPT2, metavar="SOURCE", help=summary)
    for subparser in (trainer, encoder, decoder, viewer):
        default = "gpt2" if subparser is trainer else None
        summary = (
            f"gpt2, cl100k, o200k or a regular expression (default: {default or 'what the files record'})"
        )
        subparser.add_argument("--pattern", default=default, help=summary)
        subparser.add_argument("--max-digits", type=int, metavar="N", help="in a token, with a named pattern")


def run(args: argparse.Namespace) -> None:
    args.action(args)


def train(args: argparse.Namespace) -> None:
    from webtext.pipeline.corpus.dataset import MANIFEST
    from webtext.pipeline.io import storage
    from webtext.pipeline.io.readers.documents import read_texts
    from webtext.pipeline.io.readers.inputs import find_inputs
    from webtext.tokenizer import Tokenizer
    from webtext.tokenizer.files import RANKS_SUFFIX

    is_other_file = Path(args.output).is_file() and not args.output.endswith(RANKS_SUFFIX)
    if storage.is_remote(args.output) or is_other_file:
        raise UsageError(f"-o {args.output} is not a local folder")
    folder = Path(args.output).expanduser().resolve()
    build = folder.parent if folder.name == "tokenizer" else folder
    if (build / MANIFEST).exists() and (build / "tokenizer").exists():
        raise UsageError(f"-o {args.output} belongs to a build, whose shards need the tokenizer that it has")
    texts = read_texts(find_inputs(storage.absolute(args.output), text=args.files).text, tell)
    with warnings.catch_warnings(record=True) as caught:
        tokenizer = Tokenizer.train(
            texts,
            args.vocab_size,
            special_tokens=args.special_token,
            pattern=args.pattern,
            max_digits=args.max_digits,
        )
    for warning in caught:
        tell(str(warning.message))
    tokenizer.save(args.output)
    tell(f"wrote a tokenizer of {tokenizer.vocab_size:,} tokens to {args.output}")


def encode(args: argparse.Namespace) -> None:
    print(" ".join(map(str, _open(args).encode(_text(args)))))


def decode(args: argparse.Namespace) -> None:
    words = re.findall(r"[^\s,\[\]\ufeff]+", " ".join(args.ids) or _standard_input())
    if wrong := next((word for word in words if not re.fullmatch(r"-?[0-9]{1,30}", word)), None):
        raise InputError(f"an id must be a whole number, not {wrong!r:.40}")
    text = _open(args).decode(list(map(int, words)))
    if sys.stdout.isatty():
        print(re.sub(r"[^\n\t]+", lambda match: printable(match[0]), text))
    else:
        sys.stdout.buffer.write(text.encode())  # exactly the text, for a pipe or a file


def show(args: argparse.Namespace) -> None:
    """Tokens side by side, each above its id, wrapped to the terminal's width."""
    from rich.cells import cell_len, set_cell_size
    from rich.console import Console
    from rich.text import Text

    from webtext.pipeline.stages.vocab.encoder import spell_out

    tokenizer, text, console = _open(args), _text(args), Console(highlight=False)
    ids = tokenizer.encode(text)
    rows = [(Text(), Text(style="dim"))]
    for (piece, piece_ids), colour in zip(spell_out(tokenizer, ids), itertools.cycle(COLOURS), strict=False):
        label, numbers = printable(piece).replace(" ", "·"), "+".join(map(str, piece_ids))
        width = max(cell_len(label), len(numbers)) + 1
        if rows[-1][1] and len(rows[-1][1]) + width > console.width:
            rows.append((Text(), Text(style="dim")))
        rows[-1][0].append(label, f"black on {colour}").append(" " * (width - cell_len(label)))
        rows[-1][1].append(set_cell_size(numbers, width))
    for labels, numbers_row in rows if ids else ():
        console.print(labels, numbers_row, "", sep="\n", soft_wrap=True)
    console.print(f"{counted(len(ids), 'tokens')}, {counted(len(text), 'characters')}")


def _open(args: argparse.Namespace) -> "Encoder":
    from webtext.pipeline.stages.vocab.encoder import read_source
    from webtext.tokenizer.foreign import open_any
    from webtext.tokenizer.patterns import given

    return open_any(read_source(args.tokenizer), given(args.pattern, args.max_digits))


def _text(args: argparse.Namespace) -> str:
    return _standard_input() if args.text is None else args.text


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError as error:
        raise InputError(f"standard input is not UTF-8 at byte {error.start}") from None
