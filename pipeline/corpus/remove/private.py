"""Takes documents out of private/: the stored crawl, the stages' work, stored answers and marks."""

from itertools import compress

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.corpus import answers, takedowns
from webtext.pipeline.corpus.remove import work_files
from webtext.pipeline.corpus.work import stored_records
from webtext.pipeline.engine import records
from webtext.pipeline.engine.build import crawl_folder
from webtext.pipeline.engine.lifecycle import RECORD
from webtext.pipeline.io import storage
from webtext.pipeline.stages.crawl import store
from webtext.pipeline.stages.select import labels
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import Takedowns

MARKS = "private/marks.jsonl"

_MARK = pa.schema([(name, pa.string()) for name in ("id", "url", "text")])


def redirected_links(output: str, listed: Takedowns) -> Takedowns:
    """The links of the stored crawl that led to something listed, though they are not listed themselves."""
    is_listed, found = takedowns.url_test(listed), []
    for segment in store.list_segments([crawl_folder(output)]):
        visits = segment.read_index()
        for visit in visits.filter(pc.greater(pc.list_value_length(visits["hops"]), 0)).to_pylist():
            if any(map(is_listed, visit["hops"])) and not is_listed(visit["url"]):
                found.append(visit["id"])
    return Takedowns(ids=tuple(found))


def clean(output: str, listed: Takedowns) -> None:
    by_url = answers.ids_by_url(output, takedowns.url_test(listed)) if listed.links or listed.domains else ()
    answers.delete(output, (*listed.ids, *by_url), listed.texts)
    clean_marks(output, listed)
    _clean_crawl(output, listed)
    work_files.clean(output, listed)
    for record in stored_records(output):
        if (cleaned := labels.hidden(record)) != record:
            records.save(cleaned, record.folder, RECORD)


def _clean_crawl(output: str, listed: Takedowns) -> None:
    folder = crawl_folder(output)
    for segment in store.list_segments([folder]):
        visits = segment.read_index()
        if (goes := takedowns.matching(visits, listed)).any():
            store.replace_segment(folder, segment, visits.filter(~goes))
    store.remove_unindexed(folder)


def clean_marks(output: str, listed: Takedowns) -> None:
    if not storage.exists(path := f"{output}/{MARKS}"):
        return
    lines = [line for line in storage.read_bytes(path).splitlines() if line.strip()]
    try:
        marks = pa.Table.from_pylist(list(map(msgspec.json.decode, lines)), _MARK)
    except (msgspec.DecodeError, pa.ArrowException, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}): mend or delete it, and run this again") from None
    if (goes := takedowns.matching(marks, listed)).any():
        storage.write_bytes(path, b"".join(line + b"\n" for line in compress(lines, ~goes)))
