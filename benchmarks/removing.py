"""`webtext remove` on a build in which one small site is scattered over every file.

Each document is 40 sentences of real documents, drawn at random, and one in 2,000 is that site's.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from measure import BUILD, children_cpu_seconds


def write_corpus(data: Path, target: Path, size: float) -> None:
    lines = pa.input_stream(data / "documents/labelled.jsonl.zst").read().splitlines()
    texts = (json.loads(line)["text"] for line in lines)
    sentences = [found for text in texts for found in re.findall(r"[A-Z][^.\n]{60,200}\.", text)]
    draw, number = random.Random(0), 0
    with target.open("w") as file:
        while file.tell() < size:
            site = "small.example" if number % 2000 == 0 else f"site{draw.randrange(50_000)}.example"
            row = {"url": f"https://{site}/{number}", "text": " ".join(draw.choices(sentences, k=40))}
            file.write(json.dumps(row) + "\n")
            number += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with documents/")
    parser.add_argument("--megabytes", type=float, default=500)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus, output = Path(folder, "corpus.jsonl"), Path(folder, "output")
        write_corpus(args.data, corpus, args.megabytes * 1e6)
        subprocess.run([*BUILD, "--text", corpus, "-o", output], check=True, capture_output=True)
        page = json.loads(next(line for line in corpus.open() if "small.example" not in line))["url"]
        print("| Takedown | Seconds | CPU seconds |\n|---|---|---|")
        for option, value in (("--domain", "small.example"), ("--url", page)):
            start, used = time.monotonic(), children_cpu_seconds()
            command = [sys.executable, "-m", "webtext", "remove", output, option, value]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"| `{option}` | {time.monotonic() - start:.1f} | {children_cpu_seconds() - used:.1f} |")


if __name__ == "__main__":
    main()
