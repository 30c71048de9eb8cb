"""Finds the files that the user named."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache

from webtext.pipeline import storage
from webtext.pipeline.dataset import CARD, FOLDERS, MANIFEST, REPORT
from webtext.pipeline.engine.build import Inputs, crawl_folder
from webtext.pipeline.readers.formats import Format, format_by_name, format_of, refuse_bundle
from webtext.pipeline.storage import File
from webtext.schemas.errors import UsageError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def find_inputs(
    output: str, *, reddit: Paths = (), urls: Paths = (), warc: Paths = (), html: Paths = (), text: Paths = ()
) -> Inputs:
    """Each path is a file, a folder or a glob pattern. A file that is named twice is read once."""
    is_replaced = _replaced_by_build(output)

    def files(option: str, paths: Paths) -> tuple[File, ...]:
        found = {file.path: file for path in each_path(paths) for file in _find(option, path, is_replaced)}
        return tuple(sorted(found.values()))

    inputs = Inputs(*map(files, Inputs._fields, (reddit, urls, warc, html, text)))
    for path in (output, *(file.path for kind in inputs for file in kind)):
        if path.encode(errors="ignore").decode() != path:
            raise UsageError(f"the name {path} is not UTF-8: rename it")
    return inputs


def each_path(paths: Paths) -> list[str]:
    return [storage.absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def is_page(file: File) -> bool:
    """A saved site holds pages under any name, such as `about` or `page.php?id=3`, among other files."""
    return not file.found_in or format_of(file) is Format.HTML


def _find(option: str, path: str, is_replaced: Callable[[str], bool]) -> list[File]:
    if storage.exists(path) or (os.path.exists(path) and not os.path.isdir(path)):
        file = storage.describe(path)
        if is_replaced(path):
            raise UsageError(f"--{option} {path} lies in the output folder, where the build would replace it")
        if option == "html":
            refuse_bundle(file, "a page")
        return [file]
    if found := storage.list_files(path, hidden=False):
        found = [_found_in(path, f"{path}/", file) for file in found]
    else:
        folder = re.split(r"[^/]*[*?[]", path)[0]
        found = [_found_in(path, folder, file) for file in storage.match(path)]
        # The ids of pages and prose that a pattern finds have always come from their names alone.
        is_source = [option == "text" and format_by_name(file) is not Format.TEXT for file in found]
        found = [
            file if keep else file._replace(subfolder="") for file, keep in zip(found, is_source, strict=True)
        ]
    inputs = [file for file in found if not is_replaced(file.path)]
    if not any(option != "html" or is_page(file) for file in inputs):
        where = " outside the output folder" if found and not inputs else ""
        raise UsageError(f"--{option} {path} matches no {'HTML ' if option == 'html' else ''}file{where}")
    return inputs


def _found_in(place: str, folder: str, file: File) -> File:
    return file._replace(subfolder=file.path.removeprefix(folder).removesuffix(file.name), found_in=place)


def _replaced_by_build(output: str) -> Callable[[str], bool]:
    """A test of paths. It follows each folder's symlinks once, as there may be a million files."""
    real = cache(lambda path: path if storage.is_remote(path) else os.path.realpath(path))
    ours = tuple(f"{real(output)}/{name}/" for name in (*FOLDERS, "private", MANIFEST, CARD, REPORT))
    crawl = crawl_folder(real(output))

    def is_replaced(path: str) -> bool:
        folder, name = os.path.split(path)
        path = real(path) if os.path.islink(path) else f"{real(folder)}/{name}"
        return f"{path}/".startswith(ours) and not path.startswith(crawl)

    return is_replaced
