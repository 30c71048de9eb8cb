"""Describes a build from its stages' records."""

import re
from importlib.metadata import version
from typing import Any

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES, Record
from webtext.pipeline.engine.stage import State
from webtext.pipeline.readers.formats import Format, format_by_name
from webtext.schemas.configuration import publishable
from webtext.schemas.manifest import FileEntry, InputEntry, Manifest, StageEntry


def published_parts(state: State) -> list[Part]:
    return state.parts("vocab", "tokenizer") + [
        part for record in state.records.values() for part in record.of(FILES)
    ]


def describe(state: State, inputs: list[InputEntry], until: str, key: str) -> Manifest:
    *stages, _ = state.records.values()
    vocab = state.records["vocab"].facts if "vocab" in state.records else {}
    tokens = state.records["shards"].facts if "shards" in state.records else {}
    return Manifest(
        webtext_version=version("webtext"),
        key=key if all(stage.final for stage in stages) else None,
        until=until,
        sample=state.build.sample,
        settings=_without_folders(publishable(state.build.settings)),
        inputs=inputs,
        stages=[_stage(stage) for stage in stages],
        vocab_size=vocab.get("vocab_size"),
        end_of_text=vocab.get("end_of_text"),
        files=[
            FileEntry(
                part.name,
                part.size,
                part.sha256,
                rows=part.rows if part.name.endswith(".parquet") else None,
                tokens=tokens.get(part.name),
            )
            for part in sorted(published_parts(state), key=lambda part: part.name)
        ],
    )


def _without_folders(value: Any) -> Any:
    """Settings that name files keep only the last part: a path may hold a user's or a bucket's name."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return re.sub(r"^(@?)(/|~|gs://|s3://)(.*/(?=.))?", r"\1.../", value) if isinstance(value, str) else value


def input_entries(inputs: Inputs) -> list[InputEntry]:
    """Files that are one document each share an entry. There may be a million, and the ledger names each."""
    plain = [file for file in inputs.text if format_by_name(file) is Format.TEXT]
    listed = inputs._replace(
        text=tuple(file for file in inputs.text if format_by_name(file) is not Format.TEXT)
    )
    entries = [
        InputEntry(kind, file.name, file.size)
        for kind in ("reddit", "urls", "warc", "text")
        for file in getattr(listed, kind)
    ]
    for kind, files in ("text", plain), ("html", inputs.html):
        if files:
            name = files[0].name if len(files) == 1 else f"{len(files):,} files"
            entries.append(InputEntry(kind, name, sum(file.size for file in files)))
    return entries


def _stage(record: Record) -> StageEntry:
    return StageEntry(
        name=record.stage,
        kept=None if record.stage == "vocab" else record.kept,
        drops=dict(sorted(record.drops.items(), key=lambda drop: (-drop[1], drop[0]))),
        counts=record.counts,
        facts={} if record.stage == "shards" else record.facts,  # those are with their files
        notes=record.notes,
        seconds=round(record.seconds, 2),
        cpu_seconds=round(record.cpu_seconds, 2),
        longest_task_seconds=round(record.longest_task_seconds, 2),
        exchanged_bytes=record.exchanged_bytes,
        reused=record.reused,
    )
