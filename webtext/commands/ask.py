"""`webtext ask`."""

import argparse
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from webtext.ask import documents, output, prompt
from webtext.pipeline.corpus.answers import FOLDER, AnswerStore
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.lock import locked
from webtext.pipeline.io import storage
from webtext.schemas import extras
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.wording import counted
from webtext.terminal import printable, tell

if TYPE_CHECKING:
    from webtext.ask.asking import Asker

MOST_AT_ONCE = 512


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a finished build")
    add("--prompt", required=True, metavar="FILE", help="a text in which {text} stands for the document")
    add("--server", required=True, metavar="URL", help="OpenAI-compatible. A key goes in OPENAI_API_KEY")
    add("--model", required=True, metavar="NAME", help="as the server knows it")
    add("-o", "--output", required=True, metavar="FILE.parquet", help="a row for each usable answer")
    add("--where", metavar="SQL", help="a condition on the columns of text/")
    add("--limit", type=int, metavar="N", help="ask about a sample of this many documents")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--number", action="store_true", help="the answer is a number, and not a new text")
    formats.add_argument("--choices", metavar="A,B,...", help="the answer is one of these")
    add("--max-characters", type=int, default=12_000, metavar="N", help="of a document (default: 12000)")
    add("--max-tokens", type=int, metavar="N", help="of an answer (default: the server's)")
    add("--temperature", type=float, metavar="T", help="(default: the server's)")
    add("--concurrency", type=int, default=16, metavar="N", help="requests at once (default: 16)")
    add("--dry-run", action="store_true", help="say what would be sent, and stop")


def run(args: argparse.Namespace) -> None:
    extras.require("ask", "`webtext ask`")
    from webtext.ask.asking import Asker
    from webtext.ask.server import Server

    _check_numbers(args)
    storage.configure({})
    answer_format, template = _answer_format(args), prompt.Prompt.read(args.prompt)
    server = Server(args.server, args.model, max_tokens=args.max_tokens, temperature=args.temperature)
    folder = Dataset.open(args.folder).folder
    path = output.checked_path(args.output, folder)
    # The lock keeps an answer from being stored after its document's takedown.
    with (
        locked(Build(output=folder)),
        documents.choose(Dataset.open(folder), args.where, args.limit) as chosen,
    ):
        asker = Asker(server, AnswerStore(folder), template, args.max_characters)
        plan = asker.plan(chosen)
        requests, answered = counted(len(plan.due), "requests"), plan.documents - len(plan.due)
        tell(
            f"{requests} with about {plan.tokens:,} tokens to send to {server.model} at {server.url}."
            f" Of {counted(plan.documents, 'documents')}, {answered:,} need no new request."
        )
        if args.dry_run:
            return
        columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            advance = partial(bar.advance, bar.add_task("ask", total=len(plan.due)))
            asker.send(chosen, plan.due, args.concurrency, advance)
        counts = output.write(
            path, ((document, asker.answer_to(document)) for document in chosen), answer_format
        )
    _report(counts, asker, args)


def _check_numbers(args: argparse.Namespace) -> None:
    for name in ("limit", "max_characters", "max_tokens", "concurrency"):
        if (value := getattr(args, name)) is not None and value < 1:
            raise UsageError(f"--{name.replace('_', '-')} must be at least 1")
    if args.concurrency > MOST_AT_ONCE:
        raise UsageError(f"--concurrency must be at most {MOST_AT_ONCE}")
    if not 0 <= (args.temperature or 0) <= 2:
        raise UsageError("--temperature must be from 0 to 2")


def _answer_format(args: argparse.Namespace) -> output.AnswerFormat:
    if args.number:
        return output.AnswerFormat(prompt.read_number, pa.float64())
    if args.choices is None:
        return output.AnswerFormat(prompt.read_text)
    choices = [choice.strip() for choice in args.choices.split(",")]
    if not all(choices) or not 2 <= len(choices) == len(set(map(str.lower, choices))):
        raise UsageError("--choices takes two or more different words, as in yes,no")
    return output.AnswerFormat(partial(prompt.read_choice, choices=choices), pa.string())


def _report(counts: Counter[str], asker: "Asker", args: argparse.Namespace) -> None:
    from webtext.ask.server import Failed

    remarks = {
        output.SHORTENED: "and used",
        output.CUT_OFF: "and not used: run this again, with a higher --max-tokens",
        output.UNREADABLE: f"and not used: see the answers in {args.folder}/{FOLDER}/",
        output.UNANSWERED: f"as with {next(iter(asker.refusals.values()), '')}",
    }
    lines = [
        f"{counts[outcome]:,} {outcome}, {remark}" for outcome, remark in remarks.items() if counts[outcome]
    ]
    if not counts[output.USED]:
        raise WebtextError(f"no answer can be used, so nothing was written. {'; '.join(lines)}")
    print(printable(f"Wrote {counted(counts[output.USED], 'rows')} to {args.output}"))
    for line in lines:
        print(f"  {printable(line)}")
    if failed := sum(isinstance(refusal, Failed) for refusal in asker.refusals.values()):
        raise WebtextError(
            f"the server failed on {counted(failed, 'requests')}: the same command sends just those"
        )
