"""The cores and the memory that this process may use, which a container or `ulimit` may limit."""

import errno
import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from webtext.schemas.errors import WebtextError

TASK_BYTES = 3 << 29  # what a usual task may need: 1.5 GiB
LARGEST_TASK_BYTES = 6 << 30  # of address space, for the largest page that is within the limits
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The environment of a child process, which has one core to itself.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
_FAILED_ALLOCATION = re.compile(r"alloc|memory|thread|shared object|unavailable", re.IGNORECASE)


def default_workers() -> int:
    """One for each core, as far as the memory goes."""
    return max(1, min(cores(), shared_memory_bytes() // TASK_BYTES))


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (*_quotas("cpu", "cpu.max"), *_quotas("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([count, *(math.ceil(quota / period) for quota, period in quotas)])


def shared_memory_bytes() -> int:
    """For all processes of a build together."""
    quotas = (*_quotas("memory", "memory.max"), *_quotas("memory", "memory.limit_in_bytes"))
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *(quota for (quota,) in quotas)])


def process_memory_limit() -> float:
    """What `ulimit -d` and `ulimit -v` leave to each process, in bytes."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    return min(math.inf if limit == resource.RLIM_INFINITY else limit for limit in limits)


def has_low_ulimit() -> bool:
    """Whether `ulimit` leaves so little that a crash or a failed import may well be a failed allocation."""
    return process_memory_limit() < LARGEST_TASK_BYTES


def memory_bytes() -> int:
    """The most that one process can have."""
    return int(min(shared_memory_bytes(), process_memory_limit()))


def out_of_memory(where: str) -> WebtextError:
    """A shortage is the machine's, and so it never decides a document's fate."""
    limit = process_memory_limit()
    remedy = f"Raise `ulimit` from its {limit / 1e6:,.0f} MB" if limit < math.inf else "Use fewer --workers"
    return WebtextError(f"out of memory {where}. {remedy}, and the same command goes on from there")


@contextmanager
def naming_shortages(where: str = "on this machine") -> Iterator[None]:
    """Under a low `ulimit`, libraries fail to load and threads to start, each with its own error."""
    try:
        yield
    except MemoryError:
        raise out_of_memory(where) from None
    except Exception as error:
        if not (has_low_ulimit() and _may_be_shortage(error)):
            raise
        raise out_of_memory(f"{where}, it seems ({repr(error)[:100]})") from None


def _may_be_shortage(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    # No subclass counts, such as RecursionError. Names spare this module the import of pyarrow.
    if type(error).__name__ in ("OSError", "RuntimeError", "ArrowException"):
        return bool(_FAILED_ALLOCATION.search(str(error)))
    return type(error) in (ImportError, SystemError)


def _quotas(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group that holds this process and sets them."""
    for folder in _groups(controller):
        with suppress(OSError, ValueError):  # "max" sets no quota, and nor does -1
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if numbers and min(numbers) > 0:
                yield numbers


def _groups(controller: str) -> Iterator[Path]:
    """Version 2 has one tree of groups, and version 1 a tree for each controller."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = CGROUPS / (controllers and controller), Path(path.lstrip("/"))
            yield from (root / each for each in (group, *group.parents))
