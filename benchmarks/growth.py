"""Disk and memory on awkward inputs. Neither depends on the machine's load. Linux only.

families  Short documents in families of 33, scattered through the file: a family's words, then a number.
          With 7 words the members are just too unlike to be removed, and with 9 just alike enough.
          Scratch is the largest size of the dedup stage's folder.
tiny      Six-word documents through a whole build, at a twentieth of the size and in full.
huge      `webtext verify` on a build of one document.

Memory is the peak resident size of the largest process.
"""

import argparse
import contextlib
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from watch import peak_megabytes

KEEP_ALL = "--set=filter.languages=[]", "--set=filter.rules=[]"
_DRAW = random.Random(0)
WORDS = ["".join(_DRAW.choices(string.ascii_lowercase, k=_DRAW.randint(2, 5))) for _ in range(20_000)]


def write_texts(path: Path, texts: Iterable[str]) -> int:
    with path.open("w") as file:
        file.writelines(f'{{"text": "{text}"}}\n' for text in texts)
    return path.stat().st_size


def run(*arguments: object, output: Path) -> tuple[int, int]:
    """The megabytes of memory and the bytes of dedup's scratch that a command takes."""
    peaks, scratch = {}, 0
    with subprocess.Popen([sys.executable, "-m", "webtext", *arguments], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            peaks |= peak_megabytes(driver.pid)
            with contextlib.suppress(FileNotFoundError):
                files = output.glob("private/work/dedup-*/*/*")
                scratch = max(scratch, sum(file.stat().st_size for file in files))
            time.sleep(0.2)
    if driver.returncode:
        raise SystemExit(driver.returncode)
    return max(peaks.values()), scratch


def build(source: Path, output: Path, *options: str) -> tuple[int, int]:
    shutil.rmtree(output, ignore_errors=True)
    return run("build", "--text", source, "-o", output, "--workers=1", *KEEP_ALL, *options, output=output)


def families(source: Path, output: Path, scale: float) -> None:
    count, draw = int(2_000_000 * scale), random.Random(1)
    for words in (7, 9):
        stems = [" ".join(draw.choices(WORDS, k=words)) for _ in range(count // 33)]
        size = write_texts(source, (f"{stems[row % len(stems)]} {row}" for row in range(count)))
        _, scratch = build(source, output, "--until=dedup")
        work = f"{count:,} documents of {words + 1} words in families ({size / 1e6:,.0f} MB)"
        print(f"| {work} | {scratch / 1e6:,.0f} MB of scratch, {scratch / size:.1f}x the input |", flush=True)


def tiny(source: Path, output: Path, scale: float) -> None:
    for count in (int(200_000 * scale), int(4_000_000 * scale)):
        draw = random.Random(2)
        write_texts(source, (" ".join(draw.choices(WORDS, k=6)) for _ in range(count)))
        print(f"| {count:,} six-word documents | {build(source, output)[0]:,} MB of memory |", flush=True)


def huge(source: Path, output: Path, scale: float) -> None:
    draw = random.Random(3)
    lines = [" ".join(draw.choices(WORDS, k=20)) for _ in range(50_000)]
    size = write_texts(source, ["\\n".join(draw.choices(lines, k=int(2_850_000 * scale)))])
    build(source, output)
    memory, _ = run("verify", output, output=output)
    print(f"| `verify` on one document of {size / 1e6:,.0f} MB | {memory:,} MB of memory |", flush=True)


def main() -> None:
    cases = {case.__name__: case for case in (families, tiny, huge)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--scale", type=float, default=1, help="share of the full sizes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [args.only] if args.only else cases:
            cases[name](Path(folder, "input.jsonl"), Path(folder, "output"), args.scale)


if __name__ == "__main__":
    main()
