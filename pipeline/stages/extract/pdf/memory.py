"""Caps the memory that one PDF may take. A few kilobytes can unpack to more than the machine has."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_MEMORY_BYTES = 2 << 30

_USAGE = Path("/proc/self/statm")  # only Linux has it, or enforces the limit


@contextmanager
def capped_memory() -> Iterator[None]:
    """When it is refused memory, pdfium ends its process. The task's guard then writes the ledger row."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if _USAGE.exists():
        data_pages = int(_USAGE.read_text().split()[5])
        cap = data_pages * resource.getpagesize() + MAX_MEMORY_BYTES
        if soft == resource.RLIM_INFINITY or cap < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
