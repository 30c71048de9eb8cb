"""What the folders above an input say of it."""

import re
from functools import lru_cache
from itertools import takewhile
from urllib.parse import unquote

from webtext.pipeline.io.readers.fields import Partition
from webtext.pipeline.io.storage import File

_PARTITION = re.compile(r"([^\W\d][\w.-]*)=(.*)")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@lru_cache(256)
def start_of(pattern: str) -> str:
    """The folder in which a pattern's search starts.

    >>> start_of("/data/year=*/*.parquet")
    '/data/'
    """
    return re.split(r"[^/]*[*?[]", pattern)[0]


def is_from_pattern(file: File) -> bool:
    return not file.path.startswith(f"{file.found_in}/")


def root_and_names(file: File) -> tuple[str, list[str]]:
    """The folder that the user named, with its slash, and the names of those between it and the file."""
    if not file.found_in:
        return file.path.partition("?")[0].rpartition("/")[0] + "/", []
    root = start_of(file.found_in) if is_from_pattern(file) else f"{file.found_in}/"
    return root, file.path.removeprefix(root).split("/")[:-1]


def folders_above(file: File) -> list[str]:
    """Each with its slash, from the file's own to the one that the user named."""
    root, names = root_and_names(file)
    return [root + "".join(f"{name}/" for name in names[:count]) for count in range(len(names), -1, -1)]


def partition_of(file: File) -> Partition:
    """The columns of a Hive partition. Those that end the named path count too, as a shell may expand it.

    >>> partition_of(File("/a=1/data/year=2021/city=San%20Jos%C3%A9/part.parquet", 0, ""))
    (('year', 2021), ('city', 'San José'))
    """
    if "=" not in file.path:
        return ()
    root, names = root_and_names(file)
    named = list(takewhile(_PARTITION.fullmatch, reversed(root.split("/")[:-1])))[::-1]
    pairs = filter(None, map(_PARTITION.fullmatch, named + names))
    return tuple({pair[1]: _partition_value(unquote(pair[2])) for pair in pairs}.items())


def _partition_value(text: str) -> int | str | None:
    if text in ("", "__HIVE_DEFAULT_PARTITION__"):
        return None
    return int(text) if _INTEGER.fullmatch(text) else text
