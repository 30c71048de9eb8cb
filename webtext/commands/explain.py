"""`webtext explain`."""

import argparse

from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons import meaning
from webtext.schemas.reasons.links import LinkReason
from webtext.terminal import printable, without_controls

MAX_STORIES = 20
NO_TEXT = "Its text is not here: it had none, it was taken down, or private/work has been deleted."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a finished build")
    parser.add_argument(
        "query", metavar="URL", help="any spelling of a link, a document's id or source_id, or a file's path"
    )
    parser.add_argument("--text", action="store_true", help="also print its text, kept or dropped")


def run(args: argparse.Namespace) -> None:
    from webtext.pipeline.common.urls import without_credentials
    from webtext.pipeline.corpus.dataset import Dataset
    from webtext.pipeline.corpus.explain import document, find, spellings, story
    from webtext.pipeline.corpus.takedowns import covers_query

    dataset = Dataset.open(args.folder)
    for query in spellings(args.query.strip()):
        if rows := find(dataset, query):
            break
        if covers_query(query, dataset.manifest.takedowns):
            print(f"dropped  as {LinkReason.REMOVED}. {meaning(LinkReason.REMOVED)}")
            return
    else:
        sample = dataset.manifest.sample
        outside = f", which may be outside the {sample:g} sample" if sample < 1 else ""
        raise WebtextError(
            f"the ledger has no row for {without_credentials(args.query)}{outside}. "
            "Give a page's whole URL, an id, or a file's path"
        )
    stories = []
    for row in rows[:MAX_STORIES]:
        found = document(dataset, row)
        lines = [f"{printable(label):8} {printable(text)}" for label, text in story(dataset, row, found)]
        if args.text:
            lines += ["", without_controls(found["text"]) if found else NO_TEXT]
        stories.append("\n".join(lines))
    if len(rows) > MAX_STORIES:
        stories.append(f"{len(rows) - MAX_STORIES:,} more rows match.")
    print("\n\n".join(stories))
