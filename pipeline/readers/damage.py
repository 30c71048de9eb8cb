"""Tells a damaged Parquet file from a fault of the system's."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from webtext.schemas.errors import InputError


@contextmanager
def naming_damage(complaint: str, *other_signs: type[Exception]) -> Iterator[None]:
    """Raises any damage that the block meets as an InputError, on one line that starts with `complaint`."""
    try:
        yield
    except (pa.ArrowInvalid, OSError, *other_signs) as error:
        if getattr(error, "errno", None):  # the system's fault, where Arrow's own have no number
            raise
        raise InputError(f"{complaint}: {' '.join(str(error).split())}") from None
