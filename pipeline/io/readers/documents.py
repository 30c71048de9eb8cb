"""Which files of `--text` hold documents, and in which format. They can also be read outside a build.

A folder or pattern gives either a data set or source files, whichever most of its files are.
In a data set, the README and the metadata are no documents. Among source files, `package.json` is one.
"""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from webtext.pipeline.io.readers import bodies, code_folders, folders, licenses, malformed
from webtext.pipeline.io.readers.fields import Batch, Fields, listed
from webtext.pipeline.io.readers.formats import Format, ending_of, format_by_name, format_of
from webtext.pipeline.io.readers.lines import NotText
from webtext.pipeline.io.readers.records import Record, paths_in, value_at
from webtext.pipeline.io.readers.streams import for_each_file
from webtext.pipeline.io.readers.text_formats import RECORD_READERS, Reader
from webtext.pipeline.io.readers.text_formats.single import PdfOrEpub, PlainText, SkippedFile
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.settings.extract import ExtractSettings
from webtext.schemas.wording import counted, first_few

_CONTENT_TYPES = {Format.PDF: bodies.PDF_TYPE, Format.EPUB: bodies.EPUB_TYPE}
_ABOUT_A_DATA_SET = re.compile(
    r"(?:readme|licen[cs]e|notice|citation|changelog|datasheet|(?:md5|sha\d+)sums|checksums?)"
    r"(?:\.(?:md|txt|rst|cff|bib))?"
    r"|(?:dataset_infos?|dataset_dict|dataset-metadata|datapackage|croissant|state|metadata|manifest)\.json"
    r"|_success|_(?:common_)?metadata",
    re.IGNORECASE,
)


class Choice(NamedTuple):
    """How a file is read."""

    reader: type[Reader]
    options: dict[str, Any]  # the reader's fields that the file's folder decides

    def check(self, file: File, fields: Fields) -> Iterable[Record]:
        return self.reader.check(file, fields)

    def split(self, file: File, limit: int) -> list[Reader]:
        partition = folders.partition_of(file)
        return [replace(each, partition=partition, **self.options) for each in self.reader.split(file, limit)]


def choose_readers(files: Sequence[File], settings: ExtractSettings) -> dict[File, Choice | None]:
    """None for a file that is left out. Refuses one that was named by itself, and holds no documents."""
    by_place = defaultdict(list)
    for file in files:
        by_place[file.found_in].append(file)
    named = by_place.pop("", [])
    forms = for_each_file(format_of, named)
    choices = {file: _choose(file, form, False, settings) for file, form in zip(named, forms, strict=True)}
    for found in by_place.values():
        choices |= _choose_in_folder(found, settings)
    return {file: choices[file] for file in files}


def _choose_in_folder(files: Sequence[File], settings: ExtractSettings) -> dict[File, Choice | None]:
    # Installed packages say nothing of the folder, and are not opened unless they are to be read.
    own = [file for file in files if not code_folders.judge_path(file, in_code_folder=False)]
    opened = own if settings.skip_generated else files
    forms = dict(zip(opened, for_each_file(format_of, opened), strict=True))
    is_data_set = _is_data_set({file: forms[file] for file in own})
    is_code = not is_data_set and code_folders.is_code_folder(
        [file for file in own if forms[file] is not Format.BINARY]
    )
    nearest = {} if is_data_set or not opened else licenses.nearest(opened)
    choices: dict[File, Choice | None] = {}
    for file in files:
        if settings.skip_generated and (verdict := code_folders.judge_path(file, in_code_folder=is_code)):
            choices[file] = Choice(SkippedFile, verdict._asdict())
        elif (choice := _choose(file, forms[file], is_data_set, settings)) and choice.reader is PlainText:
            choices[file] = Choice(PlainText, {"license": nearest.get(file), "is_code": is_code})
        else:
            choices[file] = choice
    return choices


def _is_data_set(forms: dict[File, Format]) -> bool:
    data = source = 0
    for file, form in forms.items():
        if _record_reader(file, form):
            data += not (_is_about_a_data_set(file) or code_folders.judge_name(file))
        elif form in (Format.SOURCE, Format.HTML, Format.XML):
            source += not _is_about_a_data_set(file)
    return data >= max(source, 1)


def _choose(file: File, form: Format, in_data_set: bool, settings: ExtractSettings) -> Choice | None:
    if form in _CONTENT_TYPES and (settings.pdf or form is not Format.PDF):
        return Choice(PdfOrEpub, {"content_type": _CONTENT_TYPES[form]})
    reader = _reader_of(file, form, in_data_set, Fields(settings))
    return Choice(reader, {}) if reader else None


def _reader_of(file: File, form: Format, in_data_set: bool, fields: Fields) -> type[Reader] | None:
    reader = _record_reader(file, form)
    if not file.found_in or form in (Format.WARC, Format.TAR, Format.ZIP):
        if not reader and form not in (Format.TEXT, Format.SOURCE):
            what = "a PDF, and extract.pdf is false" if form is Format.PDF else form.value
            raise malformed.wrong_format(file.path, "a file of documents", f"it is {what}")
        return reader or PlainText
    if not reader and form in (Format.BINARY, Format.EXCEL, Format.PDF):
        return None
    if in_data_set:
        if _is_about_a_data_set(file) and not (reader and _has_texts(file, reader, fields)):
            return None
        return reader or (PlainText if form is Format.TEXT else None)
    if reader and not _has_texts(file, reader, fields):
        return None if form in (Format.PARQUET, Format.ARROW, Format.BINARY) else PlainText
    return reader or PlainText


def _record_reader(file: File, form: Format | None) -> type[Reader] | None:
    ending = ending_of(file)
    by_ending = [reader for reader in RECORD_READERS if ending in reader.endings]
    by_format = [reader for reader in RECORD_READERS if form and reader.format is form]
    return next(iter(by_ending + by_format), None)


def is_named_as_data(file: File) -> bool:
    if _is_about_a_data_set(file) or code_folders.judge_path(file, in_code_folder=False):
        return False
    return bool(_record_reader(file, format_by_name(file)))


def reader_in_data_set(file: File, settings: ExtractSettings) -> Choice | None:
    """Chooses for one file, and checks it, where its folder is known to be a data set."""
    if choice := _choose(file, format_of(file), True, settings):
        choice.check(file, Fields(settings))
    return choice


def _is_about_a_data_set(file: File) -> bool:
    return bool(_ABOUT_A_DATA_SET.fullmatch(file.name))


def _has_texts(file: File, reader: type[Reader], fields: Fields) -> bool:
    try:
        reader.check(file, fields)
    except InputError:
        return False
    return True


def check(files: Sequence[File], settings: ExtractSettings) -> dict[File, Choice | None]:
    """Also refuses a file whose start holds no text, and a URL or id field that no file's start has."""
    readers, fields = choose_readers(files, settings), Fields(settings)
    if files and not any(readers.values()):
        raise UsageError(f"--text {files[0].found_in} matches no file of text")
    checks = {file: reader.check for file, reader in readers.items() if reader}
    _check_named_fields(for_each_file(lambda file: checks[file](file, fields), list(checks)), settings)
    only = readers[files[0]] if len(files) == 1 else None
    if only and only.reader is PlainText and files[0].size < 1 << 20:
        PlainText(0, files[0]).texts()  # with no other file to go on with, a fault is an error
    return readers


def _check_named_fields(starts: Iterable[Iterable[Record]], settings: ExtractSettings) -> None:
    """`starts` has each file's first records. It is read to its end, since that checks the files."""
    named = {name: getattr(settings, name) for name in ("url_field", "id_field")}
    unseen = {name: path for name, path in named.items() if path and path != getattr(ExtractSettings(), name)}
    record = None
    for records in starts:
        for record in records if unseen else ():
            unseen = {name: path for name, path in unseen.items() if value_at(record, path) is None}
            if not unseen:
                break
    if record and unseen:
        name, path = unseen.popitem()
        raise UsageError(
            f"extract.{name}: no file has `{path}`. One has the fields {listed(paths_in(record))}"
        )


def read_texts(files: Sequence[File], note: Callable[[str], None]) -> Iterator[str]:
    """Blank documents are skipped. So are malformed records and files, of which `note` is told."""
    batches = read_batches(files, ExtractSettings(columns=()), note)
    return (text for batch in batches for text in batch.texts if text.strip())


def read_batches(
    files: Sequence[File], settings: ExtractSettings, note: Callable[[str], None]
) -> Iterator[Batch]:
    entries: list[pa.Table] = []
    fields, unreadable, unparsed = Fields(settings), [], 0
    for file, choice in check(files, settings).items():
        for whole in choice.split(file, sys.maxsize) if choice else ():
            unparsed += isinstance(whole, PdfOrEpub)
            try:
                if isinstance(whole, PlainText):
                    yield whole.batch(whole.texts(), fields)
                else:
                    yield from (batch for batch, _ in whole.batches(fields, entries.append))
            except NotText as fault:
                unreadable.append(f"{file.subfolder}{file.name} ({fault.detail})")
    if unparsed:
        note(f"skipped {counted(unparsed, 'PDF or EPUB files')}: build from them, and give the build's text/")
    deque(malformed.review(entries, note), maxlen=0)
    if unreadable:
        note(unreadable_note(unreadable))


def unreadable_note(names: Sequence[str]) -> str:
    verb = "is" if len(names) == 1 else "are"
    return f"skipped {counted(len(names), 'files')} that {verb} not UTF-8 text: {first_few(names, 20)}"
