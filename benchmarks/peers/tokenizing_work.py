"""One measurement for benchmarks/tokenizing.py, in a fresh process of the library's own environment.

    tokenizing_work.py train LIBRARY LINES.txt PATTERN
    tokenizing_work.py encode LIBRARY TEXTS.jsonl TOKENIZER_FOLDER list|arrow
    tokenizing_work.py merge webtext COUNTS.feather

Prints the CPU seconds, the peak memory, and a digest of the result so that the caller can compare.
"""

import hashlib
import json
import re
import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

VOCAB_SIZE = 50257
MODULES = {"webtext": ["webtext.tokenizer.bpe"], "gigatoken": ["gigatoken", "awkward"]}

Job = tuple[
    Callable[..., Any], Callable[[Any], Any]
]  # what is timed; what turns its result into a common form


def trainer(library: str, path: str, pattern: str) -> Job:
    def lines() -> TextIO:
        return open(path, encoding="utf-8", newline="\n")

    if library == "webtext":
        import_module("webtext.tokenizer.training")  # or the timed call would
        from webtext import Tokenizer
        from webtext.tokenizer.vocabulary import spell

        return (
            lambda: Tokenizer.train(lines(), VOCAB_SIZE, pattern=pattern),
            lambda tokenizer: [list(map(spell, merge)) for merge in tokenizer.merges],
        )
    if library == "gigabpe":
        import gigabpe

        return (
            lambda: gigabpe.train_bpe(
                [path], VOCAB_SIZE, special_tokens=["<|endoftext|>"], pretokenizer="bytelevel", threads=1
            ),
            lambda result: result[1][: VOCAB_SIZE - 257],  # it has no token for a byte that it never saw
        )
    if library == "rustbpe":  # it breaks ties in its own way, so its merges are not compared
        import rustbpe

        learner = rustbpe.Tokenizer()
        return (
            lambda: learner.train_from_iterator(lines(), VOCAB_SIZE - 1, pattern=pattern),
            lambda _: None,
        )
    import tokenizers

    theirs, steps = tokenizers.ByteLevelBPETokenizer(), tokenizers.pre_tokenizers
    if not pattern.startswith("'s|"):  # GPT-2's is built in
        split = steps.Split(tokenizers.Regex(pattern), "isolated")
        theirs.pre_tokenizer = steps.Sequence(
            [split, steps.ByteLevel(add_prefix_space=False, use_regex=False)]
        )
    return (
        lambda: theirs.train([path], VOCAB_SIZE, 0, show_progress=False, special_tokens=["<|endoftext|>"]),
        lambda _: json.loads(theirs.to_str())["model"]["merges"],
    )


def open_tiktoken(folder: str) -> Any:
    import tiktoken

    from webtext import Tokenizer

    ours = Tokenizer.load(folder)
    ranks = {token: id for id, token in enumerate(ours.vocabulary.tokens[:-1])}
    return tiktoken.Encoding("peer", pat_str=ours.pattern, mergeable_ranks=ranks, special_tokens={})


def encoder(library: str, folder: str, form: str) -> Job:
    import numpy as np

    if library == "webtext":
        from webtext import Tokenizer

        return Tokenizer.load(folder).encode_batch, lambda lists: lists.values.to_numpy()
    if library == "tiktoken":
        encode = open_tiktoken(folder).encode_to_numpy
        return lambda texts: [encode(text, disallowed_special=()) for text in texts], np.concatenate
    if library == "gigatoken":
        import awkward
        import gigatoken

        # It knows cl100k only in tiktoken's spelling, which Hugging Face's library would misread.
        description = Path(folder, "tokenizer.json").read_bytes()
        respelt = re.sub(rb'(\+\+\|\\\\p\{N\}\{1,3\})([^"]*)', rb"\1+\2+", description, count=1)
        giga = gigatoken.Tokenizer.from_json(respelt)
        wrap = awkward.from_arrow if form == "arrow" else lambda texts: texts
        return (
            lambda texts: giga.encode_batch(wrap(texts), parallel=False),
            lambda lists: awkward.flatten(lists).to_numpy(),
        )
    import tokenizers

    compiled = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
    return (
        lambda texts: compiled.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True),
        lambda encodings: np.concatenate([encoding.ids for encoding in encodings]),
    )


def peak_megabytes() -> float:
    """Unlike `getrusage`, this leaves out the memory of the process that started us."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def merge(path: str) -> None:
    """Prints how far the merge step, with its input, raises the peak."""
    from pyarrow import feather

    from webtext import Tokenizer
    from webtext.tokenizer.training import learn_merges

    Tokenizer.train(["ab"], 258)  # loads the kernels
    before = peak_megabytes()
    learn_merges(feather.read_table(path), VOCAB_SIZE - 257)
    print(json.dumps({"growth": peak_megabytes() - before}))


def main(work: str, library: str, path: str, design: str, form: str = "") -> None:
    arguments: list[Any] = []
    figures: dict[str, object] = {}
    if work == "train":
        run, common_form = trainer(library, path, design)
    else:
        with open(path, "rb") as lines:
            texts, first = [json.loads(line)["text"] for line in lines], ["a"]
        if form == "arrow":
            import pyarrow as pa

            texts, first = pa.array(texts, pa.large_string()), pa.array(first, pa.large_string())
        start = time.process_time()
        for module in MODULES.get(library, [library]):
            import_module(module)
        figures["import"], start = time.process_time() - start, time.process_time()
        run, common_form = encoder(library, design, form)
        run(first)  # whatever a library sets up at its first call counts as loading
        figures["loading"] = time.process_time() - start
        arguments.append(texts)
    start = time.process_time()
    result = run(*arguments)
    figures |= {"seconds": time.process_time() - start, "peak": peak_megabytes()}
    result = common_form(result)
    content = json.dumps(result).encode() if work == "train" else result.astype("uint32").tobytes()
    print(
        json.dumps(
            figures | {"name": f"{library} {version(library)}", "digest": hashlib.sha256(content).hexdigest()}
        )
    )


if __name__ == "__main__":
    if sys.argv[1] == "merge":
        merge(sys.argv[3])
    else:
        main(*sys.argv[1:])
