"""Describes a build from its stages' records."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec.structs import replace

from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.corpus.dataset import PRIVATE_REPORT
from webtext.pipeline.engine.build import Branch, Inputs
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES, KEPT, READ_FROM, Outcome, Record
from webtext.pipeline.engine.stage import State
from webtext.pipeline.io.readers.formats import Format, format_by_name
from webtext.pipeline.io.storage import WEB, File
from webtext.pipeline.stages.vocab.encoder import TOKENIZER
from webtext.schemas.configuration import publishable
from webtext.schemas.manifest import FileEntry, InputEntry, Manifest, Recipe, StageEntry
from webtext.schemas.settings import Settings
from webtext.schemas.wording import counted


class Provenance(NamedTuple):
    """What a build was asked to do, which only the driver knows."""

    key: str
    until: str
    settings: dict[str, Any]
    inputs: list[InputEntry]
    recipe: Recipe | None


def published_parts(state: State) -> list[Part]:
    return state.output(TOKENIZER) + [part for record in state.records.values() for part in record.of(FILES)]


def describe(state: State, provenance: Provenance) -> Manifest:
    *stages, _ = state.records.values()
    facts = {name: value for record in stages for name, value in record.facts.items()}
    return Manifest(
        webtext_version=version("webtext"),
        key=provenance.key if all(stage.final for stage in stages) else None,
        until=provenance.until,
        sample=state.build.sample,
        settings=provenance.settings,
        inputs=provenance.inputs,
        recipe=provenance.recipe,
        stages=_summed(stages),
        takedowns=state.build.takedowns,
        run_id=state.build.run_id,
        opened_files=len({path for record in stages for path in record.opened}),
        sources=_by_source(stages),
        vocab_size=facts.get("vocab_size"),
        end_of_text=facts.get("end_of_text"),
        files=[
            FileEntry(
                part.name,
                part.size,
                part.checksum,
                rows=part.rows if part.name.endswith(".parquet") else None,
                tokens=facts.get(part.name),
            )
            for part in sorted(published_parts(state), key=lambda part: part.name)
            if part.name != PRIVATE_REPORT
        ],
    )


def public_settings(settings: Settings) -> dict[str, Any]:
    return public_value(publishable(settings, withheld=("secret", "personal")))


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values of nested tables, by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


def public_value(value: Any, name: str = "") -> Any:
    """Settings that name files keep only the last part: a path may hold a user's or a bucket's name."""
    if isinstance(value, dict):
        return {key: public_value(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [public_value(item, name) for item in value]
    if isinstance(value, str) and value.removeprefix("@").startswith(WEB):
        value = value.partition("?")[0]  # it may be signed
    if not isinstance(value, str) or not (path := re.fullmatch(r"(@?)(.*/)([^/]+/?)", value, re.DOTALL)):
        return value
    mark, folder, last = path.groups()
    is_path = mark or name in Inputs._fields or re.match(r"[/~]|(gs|s3)://", folder) or os.path.isdir(folder)
    return f"{mark}.../{last}" if is_path else value


def input_entries(branches: Iterable[Branch]) -> list[InputEntry]:
    return [replace(entry, source=source) for source, inputs in branches for entry in _entries(inputs)]


def _entries(inputs: Inputs) -> list[InputEntry]:
    """Files that are one document each share an entry, and so do a listing's. There may be a million."""
    entries = []
    shared: dict[tuple[str, str], list[File]] = {}
    for kind in ("reddit", "urls", "warc", "text", "html"):
        for file in getattr(inputs, kind):
            if file.listing or kind == "html" or (kind == "text" and is_one_document(file)):
                shared.setdefault((kind, file.listing), []).append(file)
            else:
                entries.append(InputEntry(kind, file.name, file.size))
    for (kind, listing), files in shared.items():
        if listing:
            name = f"{counted(len(files), 'files')} from {listing}"
        else:
            name = counted(len(files), "files") if len(files) > 1 else files[0].name
        entries.append(InputEntry(kind, name, sum(file.size for file in files)))
    return entries


def is_one_document(file: File) -> bool:
    named = format_by_name(file)
    return named in (Format.TEXT, Format.SOURCE, Format.PDF, Format.EPUB) or (
        bool(file.found_in) and named in (None, Format.HTML)
    )


def _summed(stages: Sequence[Record]) -> list[StageEntry]:
    """One entry for each name, in the order of the longest branch."""
    lengths = Counter(record.branch for record in stages)
    ordered = sorted(stages, key=lambda record: (not record.branch, -lengths[record.branch]))
    names = dict.fromkeys(record.stage for record in ordered)
    return [_entry([record for record in stages if record.stage == name]) for name in names]


def _by_source(stages: Sequence[Record]) -> dict[str, list[StageEntry]]:
    sources = dict.fromkeys(record.source for record in stages if record.source)
    together = [record for record in stages if not record.branch and record.gives_verdicts]
    return {
        source: _summed([record for record in stages if record.source == source])
        + [_share(record, source) for record in together]
        for source in sources
    }


def _share(record: Record, source: str) -> StageEntry:
    if not record.by_source:  # there is only one
        return _entry([record])
    drops = dict(record.by_source.get(source, {}))
    own = f"{source}."  # how the names of its own counts begin
    counts = {name.removeprefix(own): count for name, count in record.counts.items() if name.startswith(own)}
    return replace(_entry([record]), kept=drops.pop(KEPT, 0), drops=_commonest_first(drops), counts=counts)


def _entry(branches: Sequence[Record]) -> StageEntry:
    total = Outcome()
    for record in branches:
        total.add(record)
    files = {part.name for part in total.of(FILES)}  # a fact about one of these goes in its FileEntry
    return StageEntry(
        name=branches[0].stage,
        keeps=branches[0].keeps,
        meanings={reason: text for record in branches for reason, text in record.meanings.items()},
        kept=sum(each.kept for each in branches) if any(each.gives_verdicts for each in branches) else None,
        drops=_commonest_first(total.drops),
        counts={name: count for name, count in total.counts.items() if not name.startswith(READ_FROM)},
        facts={name: fact for name, fact in total.facts.items() if name not in files},
        notes=list(map(mask_url, total.notes)),
        seconds=round(sum(record.seconds for record in branches), 2),
        cpu_seconds=round(total.cpu_seconds, 2),
        longest_task_seconds=round(total.longest_task_seconds, 2),
        exchanged_bytes=total.exchanged_bytes,
        reused=all(record.reused for record in branches),
    )


def _commonest_first(drops: dict[str, int]) -> dict[str, int]:
    return dict(sorted(drops.items(), key=lambda drop: (-drop[1], drop[0])))
