import resource
import subprocess
import sys

import pyarrow as pa
import pytest
from support import prose, write_jsonl

from webtext.pipeline.engine import machine
from webtext.schemas.errors import WebtextError

GIB = 1 << 30


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A machine with 64 cores and 256 GiB, and a way to lay out its control groups."""
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine.os, "sysconf", {"SC_PAGE_SIZE": GIB, "SC_PHYS_PAGES": 256}.get)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")

    def lay_out(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return lay_out


@pytest.mark.parametrize(
    ("files", "workers"),
    [
        ({}, 64),
        ({"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"}, 64),
        ({"own": "0::/", "cpu.max": "250000 100000"}, 3),
        ({"own": "0::/", "cpu.max": "800000 100000", "memory.max": 6 * GIB}, 4),
        ({"own": "0::/", "memory.max": GIB // 2}, 1),
        ({"own": "0::/pod/job", "pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, 2),
        ({"own": "3:cpu,cpuacct:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        ({"own": "3:cpu,cpuacct:/a", "cpu/cpu.cfs_quota_us": 500000, "cpu/cpu.cfs_period_us": 100000}, 5),
        ({"own": "4:memory:/job", "memory/job/memory.limit_in_bytes": 3 * GIB}, 2),
    ],
)
def test_the_default_number_of_workers_fits_the_quotas(container, files, workers):
    container(files)
    assert machine.default_workers() == workers


def test_a_thread_that_arrow_cannot_start_is_a_lack_of_memory(monkeypatch):
    monkeypatch.setattr(machine, "process_memory_limit", lambda: GIB // 2)
    with pytest.raises(WebtextError, match="out of memory"), machine.naming_shortages():
        raise pa.ArrowException("Unknown error: Failed to launch worker thread")


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.slow
def test_a_limit_too_low_to_start_under_gives_one_line(tmp_path, kind):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", prose(5))
    limit = {resource.RLIMIT_AS: 400, resource.RLIMIT_DATA: 150}[kind] * 10**6
    done = subprocess.run(
        [sys.executable, "-m", "webtext", "build", "--text", corpus, "-o", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(kind, (limit, limit)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("webtext: out of memory")
