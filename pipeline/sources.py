"""Finds the files that the user named."""

import os
from collections.abc import Callable, Iterable
from functools import cache

from webtext.pipeline.dataset import CARD, FOLDERS, MANIFEST, REPORT
from webtext.pipeline.engine import storage
from webtext.pipeline.engine.build import HtmlFile, Inputs, crawl_folder
from webtext.pipeline.engine.storage import File
from webtext.pipeline.files.streams import plain_name
from webtext.schemas.errors import UsageError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

HTML_ENDINGS = (".html", ".htm", ".xhtml")


def find_inputs(
    output: str, *, reddit: Paths = (), urls: Paths = (), warc: Paths = (), html: Paths = (), text: Paths = ()
) -> Inputs:
    """Each path is a file, a folder or a glob pattern. A file that is named twice is read once."""

    def files(option: str, paths: Paths) -> tuple[File, ...]:
        found = {file for path in each_path(paths) for file, _ in _find(option, path, output)}
        return tuple(sorted(found))

    pages = {file: name for path in each_path(html) for file, name in _find("html", path, output)}
    inputs = Inputs(
        reddit=files("reddit", reddit),
        urls=files("urls", urls),
        warc=files("warc", warc),
        html=tuple(sorted(HtmlFile(*page) for page in pages.items())),
        text=files("text", text),
    )
    if not any(inputs):
        raise UsageError("there is no input: give --reddit, --urls, --warc, --html or --text")
    every_file = (*pages, *inputs.reddit, *inputs.urls, *inputs.warc, *inputs.text)
    for path in (output, *(file.path for file in every_file)):
        if path.encode(errors="ignore").decode() != path:
            raise UsageError(f"the name {path} is not UTF-8: rename it")
    return inputs


def each_path(paths: Paths) -> list[str]:
    return [storage.absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _find(option: str, path: str, output: str) -> list[tuple[File, str]]:
    """The files, each with its name below the folder that was given."""
    is_replaced = _replaced_by_build(output)
    if storage.exists(path) or (os.path.exists(path) and not os.path.isdir(path)):
        found = [(storage.describe(path), os.path.basename(path))]
        if is_replaced(path):
            raise UsageError(f"--{option} {path} lies in the output folder, where the build would replace it")
        return found
    if below := storage.list_files(path):
        found = [(file, file.path.removeprefix(f"{path}/")) for file in below]
        found = [(file, name) for file, name in found if "/." not in f"/{name}"]  # hidden, as from a glob
        if option == "html":
            found = [(file, name) for file, name in found if plain_name(name).lower().endswith(HTML_ENDINGS)]
    else:
        found = [(file, file.name) for file in storage.match(path)]
    inputs = [(file, name) for file, name in found if not is_replaced(file.path)]
    if not inputs:
        where = " outside the output folder" if found else ""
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
