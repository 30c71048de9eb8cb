"""How long the commands take, by the clock, with kernels compiled: the least of three runs.

The small build has the corpus's first 100 documents. The large ledger is that of a list of made-up links,
built with `--until links`, so nothing is fetched.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import arguments

LINKS = 10_000_000


def show(label: str, *words: object, remove: Path | None = None, repeats: int = 3) -> None:
    times = []
    for _ in range(repeats):
        if remove:
            shutil.rmtree(remove, ignore_errors=True)
        start = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "webtext", *map(str, words)], capture_output=True, text=True
        )
        times.append(time.monotonic() - start)
        if done.returncode and "no row for" not in done.stderr:
            raise SystemExit(done.stderr)
    print(f"| {label} | {min(times):.2f} |", flush=True)


def main() -> None:
    corpus = arguments(__doc__).parse_args().corpus
    with tempfile.TemporaryDirectory() as folder, corpus.open("rb") as lines:
        small, links, output = (Path(folder, name) for name in ("small.jsonl", "links.txt", "output"))
        small.write_bytes(b"".join(itertools.islice(lines, 100)))
        with links.open("w") as file:
            file.writelines(f"https://site{n % 99_991}.example/articles/story-{n}\n" for n in range(LINKS))
        print("| Command | Seconds |\n|---|---|")
        show("`--help`", "--help")
        show("`config`", "config")
        show("`demo`", "demo", "-o", output, remove=output)
        show("`build`, 100 documents", "build", "--text", small, "-o", output, remove=output)
        show("the same again", "build", "--text", small, "-o", output)
        large = "build", "--text", corpus, "-o", output, "--set=filter.languages=[]"
        show("`build`, the corpus", *large, remove=output, repeats=1)
        show("the same again", *large)
        show("`verify` of it", "verify", output)
        show("`overlap` of it with 100 documents", "overlap", output, small)
        listed = "build", "--urls", links, "-o", output, "--until=links"
        show(f"`build --until links`, {LINKS:,} URLs", *listed, remove=output, repeats=1)
        show("`explain` of one of them", "explain", output, "site7.example/articles/story-7")
        show(
            "`explain` of another, which searches every row",
            "explain",
            output,
            "site7.example/articles/absent",
        )


if __name__ == "__main__":
    main()
