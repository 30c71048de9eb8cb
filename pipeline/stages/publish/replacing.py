"""Guards a finished corpus against a run in the same folder that would shrink it or change its token ids."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webtext.pipeline.engine.build import Build, crawl_folder
from webtext.pipeline.engine.records import Record
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.publish import funnel, runs
from webtext.pipeline.stages.publish.manifest import dotted, input_entries
from webtext.schemas.configuration import toml_value
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import InputEntry, Manifest
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.settings import MAIN
from webtext.schemas.wording import first_few

_FILE_COUNT = re.compile(r"([\d,]+) files?( from .*|)")  # the name of an entry that stands for many
_NO_DOCUMENT = (ExtractReason.NO_TEXT, ExtractReason.MALFORMED)


def refuse_less(build: Build, previous: Manifest, until: str, stage_names: Sequence[str]) -> None:
    """A run may rebuild a corpus with other settings, but not with fewer stages or inputs."""
    if not previous.files_in("text"):
        return
    if previous.until in stage_names and stage_names.index(until) < stage_names.index(previous.until):
        less = f"stops after {until}, and not after {previous.until}"
    elif build.sample < previous.sample:
        less = f"takes a {build.sample:g} sample, and not {previous.sample:g}"
    elif missing := _inputs_left_out(build, previous):
        less = f"leaves out {missing[0]}" + (f" and {len(missing) - 1:,} more inputs" if missing[1:] else "")
    else:
        return
    raise UsageError(
        f"{build.output} holds a corpus of {previous.kept:,} documents, and this run would replace it "
        f"with one that {less}. Build into a new folder with --reuse {build.output}, or add --replace"
    )


def _inputs_left_out(build: Build, previous: Manifest) -> list[str]:
    """A file that was edited or moved is still there. Without private/, files are compared by name."""
    if run := runs.load(build.output, previous):
        files = build.files
        paths, earlier = {file.path for file in files}, dict(run.inputs)
        arrived = Counter((file.name, file.size) for file in files if file.path not in earlier)
        gone = Counter((File(path, size, "").name, size) for path, size in run.inputs if path not in paths)
        return [name for name, _ in (gone - arrived).elements()]
    return list(_names(previous.inputs) - _names(input_entries(build.branches.values())))


class Baseline(NamedTuple):
    """What the last run found in the inputs that have changed since."""

    output: str
    files: dict[str, int]  # records, by path
    sources: dict[str, int]  # links and documents, by name. These need no private/, and cover folders too


def baseline(build: Build, previous: Manifest) -> Baseline | None:
    if not previous.files_in("text"):
        return None
    files, run = {}, runs.load(build.output, previous)
    if run:
        changed = {path for path, _ in {(file.path, file.size) for file in build.files} - set(run.inputs)}
        files = {path: count for path, count in run.records.items() if path in changed}
    changed = {entry.source for entry in set(input_entries(build.branches.values())) - set(previous.inputs)}
    sources = {source: _found_in(previous, source) for source in changed & set(previous.sources or [MAIN])}
    return Baseline(build.output, files, sources)


def shrinkage(before: Baseline, manifest: Manifest, done: Iterable[Record]) -> str | None:
    """Why a run may not be published, if a changed input has lost over half of what it held."""
    now = runs.records_by_file(done)
    counts = [(path, count, now.get(path, 0)) for path, count in before.files.items() if count > 2]
    for source, count in before.sources.items():
        names = first_few((entry.name for entry in manifest.inputs if entry.source == source), 3)
        counts.append((f"the input ({names})", count, _found_in(manifest, source)))
    for name, old, new in counts:
        if 2 * new < old:
            return (
                f"{name} has changed, and has lost over half of its {old:,} documents. The corpus in "
                f"{before.output} is left as it was: restore the input, or add --replace"
            )
    return None


def _found_in(manifest: Manifest, source: str) -> int:
    """The source's rows in the ledger, less those for records with no text."""
    levels = funnel.levels(manifest, source if manifest.sources else None)
    drops = (drop for level in levels for drop in level.drops)
    return levels[-1].kept + sum(drop.rows for drop in drops if drop.reason not in _NO_DOCUMENT)


def settings_note(previous: Manifest, manifest: Manifest) -> list[str]:
    """Lists the settings that differ from the last run's."""
    old, new = (dotted(each.settings) for each in (previous, manifest))
    # A key that only one of them has is a new version's, unless the user has set it.
    stated = {key for each in (previous, manifest) if each.recipe for key in dotted(each.recipe.settings)}
    keys = [key for key in old | new if (key in old and key in new) or key in stated]
    changes = [
        f"{key} = {toml_value(new.get(key))} (was {toml_value(old.get(key))})"
        for key in keys
        if old.get(key) != new.get(key)
    ]
    return [f"Settings that differ from the last run's: {first_few(changes, 20)}"] if changes else []


def crawls_left_out(build: Build, previous: Manifest) -> list[str]:
    """Builds whose stored pages the last run read, though this one does not name them."""
    run = runs.load(build.output, previous)
    others = [other for other in (run.reuse if run else ()) if other not in build.reuse]
    return [other for other in others if any(storage.walk(crawl_folder(other)))]


def _names(entries: Sequence[InputEntry]) -> Counter[str]:
    names: Counter[str] = Counter()
    for entry in entries:
        if count := _FILE_COUNT.fullmatch(entry.name):
            names[f"some --{entry.kind} files{count[2]}"] += int(count[1].replace(",", ""))
        else:
            names[entry.name] += 1
    return names


def keep_tokenizer(output: str, previous: Manifest) -> None:
    """Copies the tokenizer into private/, for a model may have been trained on its ids."""
    for file in previous.files_in("tokenizer"):
        if storage.exists(path := f"{output}/{file.path}"):
            storage.write_bytes(
                f"{_copy_folder(output, previous)}/{os.path.basename(path)}", storage.read_bytes(path)
            )


def tokenizer_notes(output: str, previous: Manifest, manifest: Manifest) -> list[str]:
    """Says that the ids have changed, or else removes the needless copy."""
    if not previous.files_in("tokenizer"):
        return []
    folder = _copy_folder(output, previous)
    if manifest.files_in("tokenizer") and folder == _copy_folder(output, manifest):
        if not manifest.settings["vocab"]["pretrained"]:  # which may name the copy
            storage.remove(storage.walk(folder))
            storage.remove_empty_folders(folder)
        return []
    return [
        "The tokenizer's ids have changed, so these shards don't suit a model that was trained on the "
        f"earlier ones. To keep the earlier ids, build again with --set vocab.pretrained={folder}"
    ]


def _copy_folder(output: str, manifest: Manifest) -> str:
    digests = (file.sha256 for file in manifest.files if file.path == "tokenizer/tokenizer.json")
    return f"{output}/private/tokenizer-{next(digests, '')[:12]}"
