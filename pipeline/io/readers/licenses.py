"""A file's licence, as an SPDX expression. A licence that is not recognised gives none.

>>> stated_in("/* SPDX-License-Identifier: MIT OR Apache-2.0 */")
'MIT OR Apache-2.0'
"""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import code_folders, folders, streams
from webtext.pipeline.io.readers.formats import decode_by_mark
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

LICENSE_BYTES = 16 << 10  # as much of a licence file as is read
LATEST_START = 800  # characters. A licence that starts later is likely to be that of a bundled work

_VARIANT = re.compile(r"[-._](?:mit|apache|bsd|l?gpl|lesser|lib)[-\w.]*", re.I)
_FILE_NAME = re.compile(rf"(?:(?:un|mit-)?licen[cs]e|copying)(?:{_VARIANT.pattern}|\.(?:md|txt|rst))?", re.I)
_NAME_STARTS = ("LICEN", "Licen", "licen", "COPYING", "UNLICEN", "MIT-")
_NAME = r"\(*[A-Za-z0-9](?:[\w.+-]*[\w+])?\)*"
_SPDX_LINE = re.compile(
    rf"^[^\w\n\"'`]*SPDX-License-Identifier:[ \t]*({_NAME}(?: +(?i:or|and|with) +{_NAME})*)", re.M
)
_BSD = "redistribution and use in source and binary forms"
_BSD_END = " this software is provided"
_ISC = "distribute this software for any purpose with or without fee is hereby granted"
_MIT = "permission is hereby granted free of charge to any person obtaining a copy of this software"
# In lower case, with single spaces for punctuation. The earliest match decides, and then this order.
_WORDINGS = {
    "Apache-2.0": r"apache license (?:version )?2 0",
    "AGPL-3.0": r"gnu affero general public license version 3",
    "LGPL-3.0": r"gnu lesser general public license version 3",
    "LGPL-2.1": r"gnu lesser general public license version 2 1",
    "LGPL-2.0": r"gnu library general public license version 2",
    "GPL-3.0": r"gnu general public license version 3",
    "GPL-2.0": r"gnu general public license version 2",
    "MPL-2.0": r"mozilla public license (?:version|v) 2 0",
    "EPL-2.0": r"eclipse public license v 2 0",
    "EPL-1.0": r"eclipse public license v 1 0",
    "BSL-1.0": r"boost software license version 1 0",
    "PSF-2.0": r"python software foundation license version 2|history of the software python was",
    "MIT": rf"^(?:the )?mit license\b(?! no attribution)|{_MIT}.{{300,450}} the above copyright notice",
    "BSD-4-Clause": rf"{_BSD}.{{1,700}} all advertising materials",
    "BSD-3-Clause": rf"^bsd 3 clause license|{_BSD}.{{1,900}} endorse or promote",
    "BSD-2-Clause": rf"^bsd 2 clause license|{_BSD}.{{1,600}}{_BSD_END}",
    "ISC": rf"^isc license|{_ISC} provided",
    "0BSD": rf"{_ISC} the software",
    "Zlib": r"the origin of this software must not be misrepresented",
    "Unlicense": r"this is free and unencumbered software released into the public domain",
    "CC0-1.0": r"cc0 1 0 universal",
    "CC-BY-4.0": r"attribution 4 0 international",
    "CC-BY-SA-4.0": r"attribution sharealike 4 0 international",
    "CC-BY-NC-4.0": r"attribution noncommercial 4 0 international",
    "CC-BY-NC-SA-4.0": r"attribution noncommercial sharealike 4 0 international",
}
_RESTRICTION = re.compile(r"commons clause|good not evil")  # added to a well-known text


def stated_in(text: str) -> str | None:
    """What an SPDX line near the start says."""
    start = text[: code_folders.HEADER_CHARACTERS]
    return line[1] if "SPDX-" in start and (line := _SPDX_LINE.search(start)) else None


def identify(text: str) -> str | None:
    """The licence that a licence file holds."""
    if stated := stated_in(text):
        return stated
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    matches = {name: re.search(wording, words) for name, wording in _WORDINGS.items()}
    starts = {
        name: found.start() for name, found in matches.items() if found and found.start() < LATEST_START
    }
    return None if _RESTRICTION.search(words) else min(starts, key=starts.__getitem__, default=None)


def nearest(files: Sequence[File]) -> dict[File, str | None]:
    """For the files of one folder or pattern. No licence reaches into a folder of vendored code."""
    above = {file: _own_folders(file) for file in files}
    in_folder = defaultdict(list)
    for file in _license_files(files, {folder for each in above.values() for folder in each}):
        in_folder[file.path.removesuffix(file.name)].append(file)
    licenses = {folder: _of_folder(found) for folder, found in in_folder.items()}
    return {file: next((licenses[each] for each in above[file] if each in licenses), None) for file in files}


def _own_folders(file: File) -> list[str]:
    above = folders.folders_above(file)
    is_vendored = [code_folders.is_vendor_folder(folder.split("/")[-2]) for folder in above[:-1]]
    return above[: is_vendored.index(True) + 1] if any(is_vendored) else above


def _license_files(files: Sequence[File], searched: set[str]) -> list[File]:
    if folders.is_from_pattern(files[0]):  # which may pass over them
        patterns = [f"{glob.escape(folder)}{start}*" for folder in sorted(searched) for start in _NAME_STARTS]
        files = [
            file for found in storage.each(storage.match, patterns, near=files[0].path) for file in found
        ]
    return [file for file in files if _FILE_NAME.fullmatch(file.name)]


def _of_folder(files: Sequence[File]) -> str | None:
    """Files such as LICENSE-MIT and LICENSE-APACHE offer a choice. The LGPL comes with a copy of the GPL."""
    found = {}
    for file in files:
        with suppress(InputError):
            if name := identify(decode_by_mark(streams.head(file, LICENSE_BYTES))):
                found[name] = file
    names = sorted(name for name in found if name.startswith("LGPL")) or sorted(found)
    is_choice = all(_VARIANT.search(found[name].name) for name in names)
    return (" OR " if is_choice else " AND ").join(names) or None
