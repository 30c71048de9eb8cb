"""Finds the files that the user named."""

import os
from collections.abc import Callable, Iterable
from functools import cache

from rich.filesize import decimal

from webtext.pipeline.corpus.dataset import CARD, FOLDERS, MANIFEST, RECIPE, REPORT
from webtext.pipeline.engine.build import Inputs, crawl_folder
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import exports, folders, listings
from webtext.pipeline.io.readers.formats import Format, format_by_name, format_of, refuse_bundle
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import UsageError
from webtext.schemas.settings.crawl import COMMON_CRAWL_URL
from webtext.schemas.wording import counted

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def find_inputs(
    output: str,
    *,
    reddit: Paths = (),
    urls: Paths = (),
    warc: Paths = (),
    html: Paths = (),
    text: Paths = (),
    sample: float = 1.0,
    common_crawl_url: str = COMMON_CRAWL_URL,
) -> Inputs:
    """Each path is a file, a folder, a glob pattern or a listing. A file that is named twice is read once."""
    is_replaced = _replaced_by_build(output)

    def files(option: str, paths: Paths) -> tuple[File, ...]:
        found = [file for path in each_path(paths) for file in _find(option, path, is_replaced)]
        share = 1.0 if option in ("reddit", "urls") else sample  # links are sampled once they are distinct
        for listing in [file for file in found if not file.found_in and listings.is_listing(file)]:
            found.remove(listing)
            found += listings.files_in(listing, common_crawl_url, share, are_archives=option == "warc")
        return tuple(sorted({file.path: file for file in found}.values()))

    inputs = Inputs(*map(files, Inputs._fields, (reddit, urls, warc, html, text)))
    for path in (output, *(file.path for kind in inputs for file in kind)):
        if path.encode(errors="ignore").decode() != path:
            raise UsageError(f"the name {path} is not UTF-8: rename it")
    return inputs


def files_named(path: str) -> list[File]:
    """What `--text` would find there, for a command that builds nothing."""
    try:
        return _find("text", path, lambda path: False)
    except UsageError as error:
        raise UsageError(str(error).removeprefix("--text ")) from None


def each_path(paths: Paths) -> list[str]:
    return [storage.absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def download_notice(files: Iterable[File]) -> str | None:
    """What a build is about to download from the web, from the hub, or by a listing."""
    remote = [file for file in files if (storage.is_remote if file.listing else storage.is_web)(file.path)]
    if not remote:
        return None
    about = "" if all(file.stamp for file in remote) else "about "
    size = decimal(sum(file.size for file in remote))
    return f"The inputs to download are {counted(len(remote), 'files')}, {about}{size} in all"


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
    if path.startswith(storage.WEB):
        hint = " (a web server can't be searched: name each file, or a listing such as warc.paths.gz)"
        raise UsageError(f"--{option} {path} is not found{hint * ('*' in path or path.endswith('/'))}")
    if found := storage.list_files(path, hidden=False):
        found = [_found_in(path, f"{path}/", file) for file in found]
    else:
        found = [_found_in(path, folders.start_of(path), file) for file in storage.match(path)]
        for place, file in enumerate(found):
            if option != "text" or format_by_name(file) is Format.TEXT:
                found[place] = file._replace(subfolder="")  # so its id stays as earlier versions made it
    inputs = exports.without_exports([file for file in found if not is_replaced(file.path)])
    if not any(option != "html" or is_page(file) for file in inputs):
        where = " outside the output folder" if found and not inputs else ""
        raise UsageError(f"--{option} {path} matches no {'HTML ' if option == 'html' else ''}file{where}")
    return inputs


def _found_in(place: str, folder: str, file: File) -> File:
    return file._replace(subfolder=file.path.removeprefix(folder).removesuffix(file.name), found_in=place)


def _replaced_by_build(output: str) -> Callable[[str], bool]:
    """A test of paths. It follows each folder's symlinks once, as there may be a million files."""
    real = cache(lambda path: path if storage.is_remote(path) else os.path.realpath(path))
    ours = tuple(f"{real(output)}/{name}/" for name in (*FOLDERS, "private", MANIFEST, CARD, REPORT, RECIPE))
    crawl = crawl_folder(real(output))

    def is_replaced(path: str) -> bool:
        folder, name = os.path.split(path)
        path = real(path) if os.path.islink(path) else f"{real(folder)}/{name}"
        return f"{path}/".startswith(ours) and not path.startswith(crawl)

    return is_replaced
