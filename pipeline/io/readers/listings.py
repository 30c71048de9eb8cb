"""A listing, such as Common Crawl's `warc.paths.gz`, stands for the files that it names, one on each line."""

import os
import re

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import ids
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import lines, streams
from webtext.pipeline.io.readers.csv_rows import PADDING
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

MOST_DESCRIBED = 200  # of a listing's remote archives. The others' sizes are guessed until they are read

_COMMON_CRAWL_FOLDERS = ("crawl-data/", "cc-index/")
_CRAWL = re.compile(r"(?<=crawl-data/)CC-[\w-]+/")


def is_listing(file: File) -> bool:
    return streams.plain_name(file.name).lower().endswith(".paths")


def files_in(listing: File, common_crawl_url: str, sample: float, *, are_archives: bool) -> list[File]:
    """A sample is of whole files, and has at least one."""
    paths = paths_in(listing, common_crawl_url)
    names = pa.array(map(ids.make_id, paths), pa.string())
    is_chosen = ids.sampled(names, sample)
    is_chosen[np.argmin(ids.hashes(names, ids.Purpose.SAMPLE))] = True
    chosen = [path for path, keep in zip(paths.values(), is_chosen, strict=True) if keep]
    count = MOST_DESCRIBED if are_archives and storage.is_remote(chosen[0]) else len(chosen)
    try:
        files = list(storage.each(storage.describe, chosen[:count], near=chosen[0]))
    except FileNotFoundError as error:
        raise InputError(f"{listing.path} lists {error.filename}, which is not found") from None
    usual_size = sum(file.size for file in files) // len(files)
    files += [File(path, usual_size, stamp="", in_one_piece=True) for path in chosen[count:]]
    name = (crawl[0] if (crawl := _CRAWL.search(chosen[0])) else "") + listing.name
    return [file._replace(listing=name) for file in files]


def paths_in(listing: File, common_crawl_url: str) -> dict[str, str]:
    """The path for each line. Common Crawl's lines start at its root, and others at the listing's folder."""
    folder = os.path.dirname(listing.path)
    root, is_in_mirror, _ = f"{folder}/".rpartition("/crawl-data/")
    if not is_in_mirror:
        root = folder if os.path.isdir(f"{folder}/crawl-data") else common_crawl_url.rstrip("/")
    paths = {}
    for number, line in enumerate(lines.read_text(listing).split("\n"), 1):
        if not (line := line.strip(PADDING)) or line.startswith("#"):
            continue
        if not (storage.is_remote(line) or os.path.isabs(line)):
            path = f"{root if line.startswith(_COMMON_CRAWL_FOLDERS) else folder}/{line.removeprefix('./')}"
        elif storage.is_remote(folder) and line.split("/")[:3] != folder.split("/")[:3]:
            raise InputError(
                f"{listing.path}, line {number}: a remote listing may only name its host's files"
            )
        else:
            path = line
        path = storage.absolute(path)
        paths[path if "?" in line else line] = path  # a new signature must not change the sample
    if not paths:
        raise InputError(f"{listing.path} lists no file")
    return paths
