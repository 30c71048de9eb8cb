"""Through the real command and its worker processes, a page that ends or stalls one costs only itself."""

import os
import resource
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support import prose

pytestmark = pytest.mark.slow

# No known page does this to the parser, so every process starts with one that has both faults in C code.
FAULTY_PARSER = """
import ctypes, re, resource
from webtext.pipeline.stages.extract import pages

def extract(html, extract=pages.extract, **options):
    if html == b"<p>crashes":
        ctypes.string_at(0)
    if html == b"<p>hangs":
        re.match("(a+)+b", "a" * 99)
    if html == b"<p>is large":
        bytearray(5 * 10**9)
    return extract(html, **options)

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
pages.extract, pages.PAGE_SECONDS = extract, 1
"""


def build(folder, texts, memory_limit=resource.RLIM_INFINITY):
    (folder / "sitecustomize.py").write_text(FAULTY_PARSER)
    (folder / "pages").mkdir()
    for name, text in zip("abcde", texts, strict=False):
        (folder / "pages" / f"{name}.html").write_text(f"<p>{text}")
    return subprocess.run(
        [sys.executable, "-m", "webtext", "build", "--html", "pages", "-o", "out", "--until", "extract"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit)),
        capture_output=True,
        text=True,
    )


def test_the_pages_around_a_crash_and_a_hang_are_kept(tmp_path):
    first, between, last = prose(3)
    done = build(tmp_path, [first, "crashes", between, "hangs", last])
    assert done.returncode == 0, done.stderr
    ledger = pq.read_table(tmp_path / "out" / "ledger").sort_by("source_id")
    assert ledger["reason"].to_pylist() == ["kept", "parser_crash", "kept", "parser_timeout", "kept"]


def test_a_shortage_of_memory_stops_the_build_and_is_no_fate_of_the_page(tmp_path):
    done = build(tmp_path, [*prose(1), "is large"], memory_limit=4 * 10**9)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("webtext: out of memory in the extract stage")
    assert not (tmp_path / "out" / "manifest.json").exists()
