"""Finds the files that the user named."""

import os
from collections.abc import Callable, Iterable
from functools import cache

from webtext.pipeline import storage
from webtext.pipeline.dataset import CARD, FOLDERS, MANIFEST, REPORT
from webtext.pipeline.engine.build import Inputs, crawl_folder
from webtext.pipeline.readers.formats import Format, format_of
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
    return not file.in_folder or format_of(file) is Format.HTML


def _find(option: str, path: str, is_replaced: Callable[[str], bool]) -> list[File]:
    if storage.exists(path) or (os.path.exists(path) and not os.path.isdir(path)):
        file = storage.describe(path)
        if is_replaced(path):
            raise UsageError(f"--{option} {path} lies in the output folder, where the build would replace it")
        return [file]
    if below := storage.list_files(path, hidden=False):
        found = [
            file._replace(
                subfolder=file.path.removeprefix(f"{path}/").removesuffix(file.name), in_folder=True
            )
            for file in below
        ]
    else:
        found = [file._replace(in_folder=True) for file in storage.match(path)]
    inputs = [file for file in found if not is_replaced(file.path)]
    if not any(option != "html" or is_page(file) for file in inputs):
        where = " outside the output folder" if found and not inputs else ""
        raise UsageError(f"--{option} {path} matches no {'HTML ' if option == 'html' else ''}file{where}")
    return inputs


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
