"""One peer's MinHash work on a JSON Lines file. Prints its version and CPU time, imports aside, as JSON."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

WORD = re.compile(r"\w+")


def shingles(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    return list(map(" ".join, zip(*(words[start:] for start in range(5)), strict=False)))


def read_texts(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line)["text"] for line in file]


def rensa(path: Path) -> Callable[[], object]:
    """It takes shingles and not text. Cutting them is our code, so it is done before the clock starts."""
    from rensa import RMinHash

    def sign(document: list[str]) -> list[int]:
        minhash = RMinHash(num_perm=128, seed=1)
        minhash.update(document)
        return minhash.digest()

    documents = list(map(shingles, read_texts(path)))
    return lambda: len([sign(document) for document in documents])


def datatrove(path: Path) -> Callable[[], object]:
    """Its own example's four steps, with its default settings. The work returns how many documents stay."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.dedup import minhash
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter
    from loguru import logger

    logger.disable("datatrove")
    folder = tempfile.mkdtemp(dir=path.parent)
    signing = minhash.MinhashDedupSignature(f"{folder}/signatures")
    signing.word_tokenizer.word_tokenize("Loads spaCy.")
    reader = JsonlReader(str(path.parent), glob_pattern=path.name, recursive=False)
    writer = JsonlWriter(f"{folder}/kept", compression=None)
    steps = [
        ([reader, signing], 1),
        (
            [minhash.MinhashDedupBuckets(f"{folder}/signatures", f"{folder}/pairs")],
            signing.config.num_buckets,
        ),
        ([minhash.MinhashDedupCluster(f"{folder}/pairs", f"{folder}/removals")], 1),
        ([reader, minhash.MinhashDedupFilter(f"{folder}/removals"), writer], 1),
    ]

    def work() -> int:
        for number, (pipeline, tasks) in enumerate(steps):
            LocalPipelineExecutor(pipeline, tasks=tasks, workers=1, logging_dir=f"{folder}/{number}").run()
        return sum(file.read_bytes().count(b"\n") for file in Path(folder, "kept").iterdir())

    return work


if __name__ == "__main__":
    name, corpus = sys.argv[1:]
    work = {"rensa": rensa, "datatrove": datatrove}[name](Path(corpus))
    start = time.process_time()
    documents = work()
    seconds = time.process_time() - start
    print(json.dumps({"peer": f"{name} {version(name)}", "seconds": seconds, "documents": documents}))
