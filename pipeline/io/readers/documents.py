"""Which files of `--text` hold documents, and in which format. They can also be read outside a build.

A folder or pattern gives either a data set or source files, whichever most of its files are.
In a data set, the README and the metadata are no documents. Among source files, `package.json` is one.
"""

import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from webtext.pipeline.io.readers import malformed, text_formats
from webtext.pipeline.io.readers.fields import Batch, Fields, listed, paths_in, value_at
from webtext.pipeline.io.readers.formats import Format, format_by_name, format_of
from webtext.pipeline.io.readers.lines import NotText
from webtext.pipeline.io.readers.streams import for_each_file
from webtext.pipeline.io.readers.text_formats import PlainText, Reader
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.settings.extract import ExtractSettings
from webtext.schemas.wording import counted, first_few

Choice = type[Reader] | None  # None for a file that is left out

_READERS: dict[Format, type[Reader]] = {
    Format.JSON: text_formats.JsonLines,
    Format.JSON_VALUES: text_formats.JsonValues,
    Format.CSV: text_formats.CsvTable,
    Format.PARQUET: text_formats.RowGroups,
    Format.ARROW: text_formats.ArrowFile,
}
_ABOUT_A_DATA_SET = re.compile(
    r"(?:readme|licen[cs]e|notice|citation|changelog|datasheet|(?:md5|sha\d+)sums|checksums?)"
    r"(?:\.(?:md|txt|rst|cff|bib))?"
    r"|(?:dataset_infos?|dataset_dict|dataset-metadata|datapackage|croissant|state|metadata|manifest)\.json"
    r"|_success|_(?:common_)?metadata",
    re.IGNORECASE,
)


def choose_readers(files: Sequence[File], settings: ExtractSettings) -> dict[File, Choice]:
    """Refuses a file that was named by itself, and is of no format that holds documents."""
    forms = dict(zip(files, for_each_file(format_of, files), strict=True))
    counts = Counter(
        (file.found_in, form in _READERS)
        for file, form in forms.items()
        if form in (*_READERS, Format.SOURCE, Format.HTML, Format.XML) and not _is_about_a_data_set(file)
    )
    is_data_set = {place: counts[place, True] >= max(counts[place, False], 1) for place, _ in counts}
    fields = Fields(settings)
    return {file: _choose(file, form, is_data_set.get(file.found_in), fields) for file, form in forms.items()}


def _choose(file: File, form: Format, in_data_set: bool | None, fields: Fields) -> Choice:
    reader = _READERS.get(form)
    if not file.found_in or form in (Format.WARC, Format.TAR, Format.ZIP):
        if not reader and form not in (Format.TEXT, Format.SOURCE):
            raise malformed.wrong_format(file.path, "a file of documents", f"it is {form.value}")
        return reader or PlainText
    if form in (Format.BINARY, Format.EXCEL):
        return None
    if in_data_set:
        if _is_about_a_data_set(file) and not (reader and _has_texts(file, reader, fields)):
            return None
        return reader or (PlainText if form is Format.TEXT else None)
    if reader and not _has_texts(file, reader, fields):
        return None if form in (Format.PARQUET, Format.ARROW) else PlainText
    return reader or PlainText


def is_named_as_data(file: File) -> bool:
    return format_by_name(file) in _READERS and not _is_about_a_data_set(file)


def reader_in_data_set(file: File, settings: ExtractSettings) -> Choice:
    """Chooses for one file, and checks it, where its folder is known to be a data set."""
    if reader := _choose(file, format_of(file), True, fields := Fields(settings)):
        reader.check(file, fields)
    return reader


def _is_about_a_data_set(file: File) -> bool:
    return bool(_ABOUT_A_DATA_SET.fullmatch(file.name))


def _has_texts(file: File, reader: type[Reader], fields: Fields) -> bool:
    try:
        reader.check(file, fields)
    except InputError:
        return False
    return True


def check(files: Sequence[File], settings: ExtractSettings) -> dict[File, Choice]:
    """Also refuses a file whose start holds no text, and a URL or id field that no file's start has."""
    readers, fields, usual = choose_readers(files, settings), Fields(settings), ExtractSettings()
    if files and not any(readers.values()):
        raise UsageError(f"--text {files[0].found_in} matches no file of text")
    named = {name: getattr(settings, name) for name in ("url_field", "id_field")}
    unseen = {name: path for name, path in named.items() if path and path != getattr(usual, name)}
    record = None
    checks = {file: reader.check for file, reader in readers.items() if reader}
    for records in for_each_file(lambda file: checks[file](file, fields), list(checks)):
        for record in records if unseen else ():
            unseen = {name: path for name, path in unseen.items() if value_at(record, path) is None}
    if record and unseen:
        name, path = unseen.popitem()
        raise UsageError(
            f"extract.{name}: no file has `{path}`. One has the fields {listed(paths_in(record))}"
        )
    if len(files) == 1 and readers[files[0]] is PlainText and files[0].size < 1 << 20:
        PlainText(0, files[0]).text()  # with no other file to go on with, a fault is an error
    return readers


def read_texts(files: Sequence[File], note: Callable[[str], None]) -> Iterator[str]:
    """Blank documents are skipped. So are malformed records and files, of which `note` is told."""
    batches = read_batches(files, ExtractSettings(columns=()), note)
    return (text for batch in batches for text in batch.texts if text.strip())


def read_batches(
    files: Sequence[File], settings: ExtractSettings, note: Callable[[str], None]
) -> Iterator[Batch]:
    entries: list[pa.Table] = []
    unreadable = []
    for file, reader in check(files, settings).items():
        for whole in reader.split(file, sys.maxsize) if reader else ():
            try:
                yield from (batch for batch, _ in whole.batches(Fields(settings), entries.append))
            except NotText as fault:
                unreadable.append(f"{file.subfolder}{file.name} ({fault.detail})")
    deque(malformed.review(entries, note), maxlen=0)
    if unreadable:
        note(unreadable_note(unreadable))


def unreadable_note(names: Sequence[str]) -> str:
    verb = "is" if len(names) == 1 else "are"
    return f"skipped {counted(len(names), 'files')} that {verb} not UTF-8 text: {first_few(names, 20)}"
