"""Through the real command and its worker processes, a page that ends or stalls one costs only itself."""

import os
import subprocess
import sys

import pyarrow.parquet as pq
from support import prose

# No known page does this to the parser, so every process starts with one that has both faults in C code.
FAULTY_PARSER = """
import ctypes, re, resource
from webtext.pipeline.extract import pages

def extract(html, extract=pages.extract, **options):
    if html == b"<p>crashes":
        ctypes.string_at(0)
    if html == b"<p>hangs":
        re.match("(a+)+b", "a" * 99)
    return extract(html, **options)

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
pages.extract, pages.PAGE_SECONDS = extract, 1
"""


def test_the_pages_around_a_crash_and_a_hang_are_kept(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_PARSER)
    (tmp_path / "pages").mkdir()
    first, between, last = prose(3)
    for name, text in zip("abcde", (first, "crashes", between, "hangs", last), strict=True):
        (tmp_path / "pages" / f"{name}.html").write_text(f"<p>{text}")
    done = subprocess.run(
        [sys.executable, "-m", "webtext", "build", "--html", "pages", "-o", "out", "--until", "extract"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ledger = pq.read_table(tmp_path / "out" / "ledger").sort_by("source_id")
    assert ledger["reason"].to_pylist() == ["kept", "parser_crash", "kept", "parser_timeout", "kept"]
