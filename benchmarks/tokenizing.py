"""Trains and runs the tokenizer beside gigabpe, rustbpe, gigatoken, Hugging Face's tokenizers and tiktoken.

Each figure is CPU time on one thread, in a fresh process, after imports and with our kernels compiled.
Each peer's ids or merges (but rustbpe's) must equal ours.
"Web text" is the labelled main text of the pages under --data.

Training learns 50,257 tokens from a text file, line by line. Reading it is included, and the peak is the
whole process's. gigabpe has only GPT-2's pattern, so rustbpe takes its place for the others.

Encoding uses GPT-2's vocabulary, and for the other patterns one of 100,000 tokens that is trained here. The
timed call is the first after loading the tokenizer and encoding "a", so no cache has seen the text (ours
starts with the vocabulary's own tokens). That loading, and the imports before it, have rows of their own.

A figure is the best of up to three processes; the slow peers get fewer. Single calls go over
2 MB of web text in pieces, best of five.

Last comes the growth of the merge step's memory, for the web text and for the corpus's English and Japanese
documents. Cells (bytes of distinct pre-tokens, and one more for each) are counted in an eighth of the text
and in all of it, and the power law through the two is carried on to 40 GB.
"""

import gzip
import json
import math
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from measure import arguments, cpu_seconds, peer_python, print_row, run_json
from peers.tokenizing_work import open_tiktoken
from pyarrow import feather

from webtext import Tokenizer
from webtext.schemas.settings.vocab import VocabSettings
from webtext.tokenizer.batches import batches
from webtext.tokenizer.counting import count_pre_tokens
from webtext.tokenizer.patterns import choose
from webtext.tokenizer.training import BYTES_PER_CELL, cells_needed

WORK = Path(__file__).with_name("peers") / "tokenizing_work.py"
PATTERNS = ("gpt2", "cl100k", "o200k")


def best_of(repeats: int, python: Path | str, *command: object) -> dict[str, Any]:
    return min((run_json(python, WORK, *command) for _ in range(repeats)), key=lambda run: run["seconds"])


def check_same(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    if ours["digest"] != theirs["digest"]:
        raise SystemExit(f"{theirs['name']} gave another result")


def training(name: str, texts: list[str], folder: Path, pattern: str) -> None:
    path = folder / "lines.txt"
    megabytes = path.write_bytes("\n".join(texts).encode()) / 1e6
    ours = best_of(3, sys.executable, "train", "webtext", path, pattern)
    fastest = "gigabpe" if pattern == "gpt2" else "rustbpe"
    for library, python, repeats in ((fastest, peer_python(fastest), 2), ("tokenizers", sys.executable, 1)):
        theirs = best_of(repeats, python, "train", library, path, choose(pattern).regex)
        if library != "rustbpe":
            check_same(ours, theirs)
        work = f"Train {pattern} on {megabytes:.0f} MB of {name}"
        print_row(work, "MB/s", megabytes / ours["seconds"], theirs["name"], megabytes / theirs["seconds"])
        print_row(f"{work}, peak memory", "MB", ours["peak"], theirs["name"], theirs["peak"])


def encoding(name: str, texts: list[str], folder: Path, pattern: str) -> None:
    path, megabytes = folder / "texts.jsonl", sum(len(text.encode()) for text in texts) / 1e6
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    gigatoken = ("gigatoken", peer_python("gigatoken", "pyarrow", "numpy"), 3)
    hugging_face = ("tokenizers", peer_python("tokenizers>=1", "numpy"), 3)
    forms = {"list": [("tiktoken", sys.executable, 1), hugging_face, gigatoken], "arrow": [gigatoken]}
    for form, peers in forms.items():
        ours = best_of(3, sys.executable, "encode", "webtext", path, folder, form)
        for library, python, repeats in peers:
            theirs = best_of(repeats, python, "encode", library, path, folder, form)
            check_same(ours, theirs)
            if form == "arrow" and name == "web text":
                print_row(f"Import, for {pattern}", "s", ours["import"], theirs["name"], theirs["import"])
                print_row(f"Load {pattern}", "s", ours["loading"], theirs["name"], theirs["loading"])
            work = f"Encode {name} with {pattern}, from {'Arrow' if form == 'arrow' else '`list[str]`'}"
            print_row(
                work, "MB/s", megabytes / ours["seconds"], theirs["name"], megabytes / theirs["seconds"]
            )


def single_calls(texts: list[str], folder: Path) -> None:
    ours, theirs, text = Tokenizer.load(folder), open_tiktoken(str(folder)), " ".join(texts)[:2_000_000]

    def compare(
        work: str, inputs: Sequence[Any], mine: Callable[[Any], Any], other: Callable[[Any], Any]
    ) -> None:
        rates = [
            len(inputs) / cpu_seconds(lambda call=call: deque(map(call, inputs), 0), repeats=5)  # type: ignore[misc]
            for call in (mine, other)
        ]
        print_row(work, "calls/s", rates[0], f"tiktoken {version('tiktoken')}", rates[1])

    for size in (200, 5000):
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        compare(f"`encode`, {size:,} characters", pieces, ours.encode, theirs.encode_ordinary)
        compare(f"`decode`, {size:,} characters", list(map(ours.encode, pieces)), ours.decode, theirs.decode)


def growth(name: str, texts: list[str], folder: Path) -> None:
    sizes, cells = [], []
    for sample in (texts[::8], texts):
        counts = count_pre_tokens(batches(sample))
        sizes.append(sum(len(text.encode()) for text in sample))
        cells.append(cells_needed(counts))
    feather.write_feather(counts, folder / "counts", compression="uncompressed")
    per_cell = (
        run_json(sys.executable, WORK, "merge", "webtext", folder / "counts")["growth"] * 1e6 / cells[1]
    )
    exponent = math.log(cells[1] / cells[0], sizes[1] / sizes[0])
    at_40_gb, budget = (
        cells[1] * (40e9 / sizes[1]) ** exponent,
        VocabSettings().memory_gb * 1e9 / BYTES_PER_CELL,
    )
    print(
        f"{name}: {sizes[1] / 1e6:.0f} MB has {cells[1] / 1e6:.1f} million cells, "
        f"which take {per_cell:.0f} bytes each and grow as size^{exponent:.2f}. "
        f"40 GB would take {at_40_gb * per_cell / 1e9:.0f} GB. "
        f"Sampling would start at {sizes[1] * (budget / cells[1]) ** (1 / exponent) / 1e9:.1f} GB of text."
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--patterns", nargs="+", choices=PATTERNS, default=PATTERNS)
    parser.add_argument("--only", choices=("encoding", "training"))
    args = parser.parse_args()
    with gzip.open(args.data / "pages" / "labels.jsonl.gz") as lines:
        web = [text for line in lines if (text := json.loads(line).get("text"))]
    with args.corpus.open("rb") as lines:
        corpus = [json.loads(line)["text"] for line in lines]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for pattern in args.patterns:
            if pattern == "gpt2":
                Tokenizer.load("openai-community/gpt2").save(folder)
            else:
                Tokenizer.train([*corpus[::8], *web[::2]], 100_000, pattern=pattern).save(folder)
            for title, texts in (("web text", web), ("the Debian corpus", corpus)):
                if args.only != "training":
                    encoding(title, texts, folder, pattern)
                if args.only != "encoding":
                    training(title, texts, folder, pattern)
        if args.only:
            return
        Tokenizer.load("openai-community/gpt2").save(folder)
        single_calls(web, folder)
        growth("Web text", web, folder)
        growth("English manuals and dictionaries", [text for text in corpus if text.isascii()], folder)
        growth("Japanese manuals", [text for text in corpus if text.count("の") > 10], folder)


if __name__ == "__main__":
    main()
