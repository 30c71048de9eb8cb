"""Users' own filters, named in `filter.custom` as "module:function".

A filter takes a document as a dictionary. It returns None to keep it, or a string that says why not.
"""

import hashlib
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from webtext.schemas.errors import UsageError, WebtextError

Filter = Callable[[dict[str, Any]], str | None]


def load(name: str) -> Filter:
    """The module is installed, or lies in the current folder."""
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), function)) or module.endswith(".py"):
        raise UsageError(f'filter.custom: write {name!r} as "module:function", with no path and no ".py"')
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module), function)
    except Exception as error:
        raise UsageError(f"filter.custom: can't load {name}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise UsageError(f"filter.custom: {name} is not a function")
    return found


def source_digest(name: str) -> str:
    """Differs whenever the file of the filter's module does."""
    load(name)
    source = inspect.getfile(sys.modules[name.partition(":")[0]])
    return hashlib.sha256(Path(source).read_bytes()).hexdigest()


def objections(name: str, rows: pa.Table) -> list[str | None]:
    """For each document None, or the filter's name and what it returned."""
    function = load(name)
    details = []
    for document in rows.drop_columns("train_only").to_pylist():
        where = f"filter {name}, on document {document['id']},"
        try:
            detail = function(document)
        except Exception as error:
            raise WebtextError(f"{where} raised {type(error).__name__}: {error}") from error
        if not (detail is None or (isinstance(detail, str) and detail)):
            raise WebtextError(
                f"{where} returned {detail!r:.40}: return None to keep, or a reason as a string"
            )
        details.append(detail and f"{name}: {detail}")
    return details
