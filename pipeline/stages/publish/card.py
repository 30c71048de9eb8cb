"""The dataset card: README.md, with the front matter that `datasets.load_dataset` follows."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence

from webtext.pipeline.engine.records import digest
from webtext.pipeline.stages.publish import funnel
from webtext.pipeline.stages.publish.recipe import toml_file
from webtext.schemas.manifest import SPLITS, Manifest

MAX_INPUTS = 50
MAX_LICENSES = 12
LEAST_LANGUAGE_SHARE = 0.01  # for a tag


def render(manifest: Manifest) -> str:
    sections = [
        _front_matter(manifest),
        "# A webtext corpus",
        f"Built by webtext {manifest.webtext_version}, through its `{manifest.until}` stage"
        + (f", from a {manifest.sample:g} sample of its inputs." if manifest.sample < 1 else ".")
        + " The texts belong to their authors.",
        *_contents(manifest),
        *_licenses(manifest),
        "## Sources",
        *_by_source(manifest, ["Kind", "File", "Bytes"], _inputs),
        "## What was dropped",
        "`ledger/` has one row for each link or document, kept or not.",
        *_by_source(manifest, ["Stage", "Reason", "Count", "Meaning"], _verdicts),
        "## Settings",
        *_settings(manifest),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _front_matter(manifest: Manifest) -> str:
    lines: list[str] = []
    for folder in filter(manifest.files_in, ("tokens", "text")):
        lines += [f"- config_name: {folder}", *([] if lines else ["  default: true"])]
        # `datasets` keys its cache on these lines, not on the files, and would serve an earlier build's rows.
        content = digest([file.sha256 for file in manifest.files_in(folder)])
        lines += [f"  description: Content {content}", "  data_files:"]
        for split in manifest.splits:
            name = split if split in SPLITS else f'"{split}"'  # YAML would read `no` or `null` as a value
            lines += [f"  - split: {name}", f"    path: {folder}/{split}-*.parquet"]
    return "\n".join(["---", "configs:", *lines, *_tags(manifest), "---"]) if lines else ""


def _tags(manifest: Manifest) -> Iterator[str]:
    """The hub's search tags for languages and size."""
    if not manifest.recipe:
        return
    least = LEAST_LANGUAGE_SHARE * sum(manifest.languages.values())
    codes = [code for code, count in manifest.languages.items() if count >= least and code != "und"]
    if codes := [code for code in codes if re.fullmatch("[a-z]{2,3}", code)]:
        yield f"language: {json.dumps(codes)}"
    yield f"size_categories: [{size_category(manifest.rows('text'))}]"


def size_category(rows: int) -> str:
    """
    >>> size_category(999), size_category(1000), size_category(250_000)
    ('n<1K', '1K<n<10K', '100K<n<1M')
    """
    digits = len(str(rows))
    low, high = (f"{10 ** (power % 3)}{' KMBT'[power // 3]}" for power in (digits - 1, digits))
    return f"{low}<n<{high}" if rows >= 1000 else "n<1K"


def _licenses(manifest: Manifest) -> list[str]:
    if not manifest.licenses:
        return []
    counts = list(manifest.licenses.items())
    if rest := counts[MAX_LICENSES:]:
        counts[MAX_LICENSES:] = [("others", sum(count for _, count in rest))]
    total = sum(manifest.licenses.values())
    rows = ((name or "none declared", count, f"{count / total:.1%}") for name, count in counts)
    about = "These are what the pages and records declare, and were not checked."
    if set(manifest.splits) - set(SPLITS):
        about += " A document counts once for each split that holds it."
    return ["## Licences", about, _table(["Licence", "Documents", "Share"], rows)]


def _settings(manifest: Manifest) -> list[str]:
    """A build from before format 3 keeps the card that it had, so that its user's edits can be told."""
    if not manifest.recipe:
        return [textwrap.indent(json.dumps(manifest.settings, indent=2), "    ")]
    changed = toml_file.settings_tables(manifest.recipe)
    about = "These differ from the defaults." if changed else "All have their defaults."
    return [
        f"{about} `recipe.toml` makes the build again.",
        "\n".join(f"    {line}" for line in changed.splitlines()),
    ]


def _contents(manifest: Manifest) -> list[str]:
    if not manifest.files_in("text"):
        return []
    rows = [
        (
            split,
            manifest.rows("text", split),
            manifest.tokens(split) or "",
            len(manifest.files_in("text", split)),
        )
        for split in manifest.splits
    ]
    about = "`text/` holds the documents, shuffled."
    if manifest.recipe and any(stage.counts.get("copies") for stage in manifest.stages):
        about += " A repeated one has a row for each copy, and counts that often here."
    if manifest.tokens():
        about += (
            f" `tokens/` holds the same rows as `input_ids`, each ending with id {manifest.end_of_text}."
            f" `tokenizer/` has the vocabulary of {manifest.vocab_size:,} tokens."
        )
    return ["## Contents", about, _table(["Split", "Documents", "Tokens", "Shards"], rows)]


def _by_source(
    manifest: Manifest,
    header: Sequence[str],
    rows: Callable[[Manifest, str | None], Iterable[Sequence[object]]],
) -> Iterator[str]:
    for source in funnel.sources_to_show(manifest):
        yield f"### {_cell(source)}" if source else ""
        yield _table(header, rows(manifest, source))


def _inputs(manifest: Manifest, source: str | None) -> Iterable[Sequence[object]]:
    entries = [entry for entry in manifest.inputs if source in (None, entry.source)]
    yield from ((entry.kind, entry.name, entry.size) for entry in entries[:MAX_INPUTS])
    if rest := entries[MAX_INPUTS:]:
        yield "", f"{len(rest):,} more, listed in the manifest", sum(entry.size for entry in rest)


def _verdicts(manifest: Manifest, source: str | None) -> Iterable[Sequence[object]]:
    for level in funnel.levels(manifest, source):
        yield from ((level.stage, *drop) for drop in level.drops)
        yield level.stage, "kept", level.kept, f"The {level.unit} that went on"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    """A value that Markdown shows as it is, whatever a file was named."""
    if isinstance(value, int):
        return f"{value:,}"
    text = "".join(" " if unicodedata.category(char)[0] == "C" else char for char in str(value))
    return re.sub(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
