"""What to set in each trainer so that it trains on this corpus, from how its loader reads."""

import math
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from webtext.export.formats import llmc_spans
from webtext.loader import TokenStream
from webtext.pipeline.corpus.dataset import Dataset
from webtext.schemas.manifest import SPLITS

RANKS = 8  # the GPUs of one machine
CONTEXT = 1024
GPT2_TOKENS, GPT2_PADDED, GPT2_END_OF_TEXT = 50257, 50304, 50256
GPT2_MERGES = "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"  # the SHA-256 of merges.txt

LLMC_BATCH = 4
MODDED_STEPS = 1555
MODDED_BATCH, MODDED_LONGEST = 393_216, 2048  # in tokens: its largest batch, and where it cuts a document
MODDED_VALIDATION, MODDED_VALIDATION_BATCH = 10_485_760, 2_097_152
MODDED_WARM_UP = 12  # validation batches that it reads in a row before it trains
MODDED_UNIT = RANKS * 128


class Export(NamedTuple):
    dataset: Dataset
    folder: str

    @property
    def vocab_size(self) -> int:
        return self.dataset.manifest.vocab_size or 0

    @property
    def end_of_text(self) -> int:
        return self.dataset.manifest.end_of_text or 0

    def tokens(self, split: str) -> int:
        return self.dataset.manifest.tokens(split)

    def path(self, name: str) -> str:
        """As a shell's argument."""
        return shlex.quote(f"{self.folder}/{name}")

    def shortest_llmc_file(self, split: str) -> int:
        return min((stop - start for start, stop in llmc_spans(self.tokens(split), split)), default=0)


def advice(dataset: Dataset, folder: str, format: str) -> Iterator[str]:
    export = Export(dataset, folder)
    for name, lines in _TRAINERS.get(format, {}).items():
        yield f"For {name}:"
        yield f"  The vocabulary has {export.vocab_size} tokens, and end-of-text is {export.end_of_text}."
        yield from (f"  {line}" for line in lines(export))


def _nanogpt(export: Export) -> Iterator[str]:
    """It draws windows at random, so only a window and its last target must fit."""
    if export.vocab_size > GPT2_PADDED:
        yield f"It assumes {GPT2_PADDED}: in train.py, set its vocab_size to {_padded(export)}."
    longest = min(map(export.tokens, SPLITS)) - 1
    if longest < 1:
        yield f"It can't run without both train.bin and val.bin. {_remedy(export, CONTEXT + 1)}"
        return
    yield f"Run it with --dataset={shlex.quote(export.folder)} --block_size={min(longest, CONTEXT)}"
    yield f"The largest block_size that fits is {longest:,}, with any batch_size and eval_iters."
    if longest < CONTEXT:
        yield f"Its default of {CONTEXT} does not fit. {_remedy(export, CONTEXT + 1)}"
    yield _samples(export, "sample.py")


def _llmc(export: Export) -> Iterator[str]:
    """Every file must hold one batch for all ranks, and one more token."""
    if export.vocab_size > GPT2_TOKENS:
        yield (
            f"It assumes {GPT2_TOKENS}: in train_gpt2.cu, set vocab_size to {export.vocab_size} and"
            f" padded_vocab_size to {_padded(export)}, and start from -e d12."
        )
    room, usual = min(map(export.shortest_llmc_file, SPLITS)) - 1, RANKS * LLMC_BATCH * CONTEXT
    if room < RANKS * 64:
        yield f"It can't run: each file must hold a batch for all GPUs. {_remedy(export, usual + 1)}"
        return
    context = min(CONTEXT, room // RANKS // 64 * 64)
    batch = room // (RANKS * context)
    files = f"-i {export.path('webtext_train_*.bin')} -j {export.path('webtext_val_*.bin')}"
    yield f"On {RANKS} GPUs, run it with {files} -t {context} -b {min(batch, LLMC_BATCH)}"
    yield (
        f"The largest -b that fits is {batch:,}, or {room // context:,} on one GPU."
        f" Validation repeats itself after {export.tokens('validation'):,} tokens."
    )
    if room < usual:
        yield f"Its defaults of -t {CONTEXT} -b {LLMC_BATCH} do not fit. {_remedy(export, usual + 1)}"
    yield _samples(export, "It")


def _modded_nanogpt(export: Export) -> Iterator[str]:
    """A training batch comes from one file, and the validation files are never read twice over."""
    if export.vocab_size > GPT2_TOKENS:
        yield f"Set vocab_size={export.vocab_size}."
    if export.end_of_text != GPT2_END_OF_TEXT:
        yield f"Set BOS_ID = {export.end_of_text}."
    room, usual = export.shortest_llmc_file("validation") - 2, MODDED_WARM_UP * MODDED_VALIDATION_BATCH + 2
    lengths = _first_lengths(export)
    read = np.minimum(lengths, MODDED_LONGEST)
    validation_batch = min(MODDED_VALIDATION_BATCH, room // MODDED_WARM_UP // MODDED_UNIT * MODDED_UNIT)
    fitting = int(read.sum() - RANKS * read.max(initial=0))  # each rank cuts its last document short
    batch = min(validation_batch, fitting // MODDED_UNIT * MODDED_UNIT)  # its model is sized for the former
    if batch <= 0:
        needed = MODDED_WARM_UP * MODDED_UNIT + 2
        remedy = _remedy(export, needed) if room < needed else "Build from more documents."
        yield f"It can't run: the files are too short for its batches on {RANKS} GPUs. {remedy}"
        return
    validation = min(room, MODDED_VALIDATION) // validation_batch * validation_batch
    yield f"Set train_files to {export.path('webtext_train_*.bin')}."
    yield f"Set val_files to {export.path('webtext_val_*.bin')}."
    yield f"Set val_batch_size = {validation_batch} and val_tokens = {validation}."
    if batch < MODDED_BATCH:
        yield f"Lower each stage's batch_size to at most {batch}."
    if validation_batch < MODDED_VALIDATION_BATCH:
        yield f"Its default validation does not fit. {_remedy(export, usual)}"
    if export.tokens("train") * read.sum() / lengths.sum() < 1.1 * MODDED_STEPS * min(batch, MODDED_BATCH):
        yield "So that it can't run out of files, replace iter(files) with itertools.cycle(files)."
    if read.mean() < 600:
        divisor = max(1, int(read.mean() / 3))
        yield f"It has too few places for documents this short: in max_num_docs, replace 300 with {divisor}."
    yield "It prints no samples. " + _decoder(export)


def _megatron(export: Export) -> Iterator[str]:
    """It repeats a split as often as it needs to."""
    paths = zip(("train", "valid"), SPLITS, strict=True)
    data = (
        f"--{flag}-data-path {export.path(f'{split}_text_document')}"
        for flag, split in paths
        if export.tokens(split)
    )
    yield f"Run it with {' '.join(data)}"
    yield f"Add --tokenizer-type HuggingFaceTokenizer --tokenizer-model {export.path('tokenizer')}"
    if validation := export.tokens("validation"):
        yield f"Any batch fits. Validation repeats itself after {validation:,} tokens."
    else:
        yield "Add --eval-iters 0, or build with shards.validation_fraction above 0."


def _first_lengths(export: Export) -> np.ndarray:
    """Of the documents that lie whole in the first few million tokens of the first training file."""
    stream = TokenStream(export.dataset, "train")
    tokens = np.concatenate(
        list(stream.read(0, min(max(1, export.shortest_llmc_file("train") - 1), 1 << 22)))
    )
    return np.diff(np.flatnonzero(tokens == stream.end_of_text), prepend=-1)


def _padded(export: Export) -> int:
    return -(-export.vocab_size // 128) * 128


def _remedy(export: Export, validation_tokens: int) -> str:
    """Documents are held out by chance and differ in length, so the fraction has room to spare."""
    manifest = export.dataset.manifest
    documents = manifest.rows("tokens")
    expected = validation_tokens / manifest.tokens() * documents
    fraction = math.ceil(1000 * (1.1 * expected + 4 * math.sqrt(expected) + 4) / documents) / 1000
    if fraction > 0.3:  # each of two training files must be as long
        return f"That takes {validation_tokens:,} validation tokens: build from more text."
    setting = f"--set shards.validation_fraction={fraction:g}"
    return f"For {validation_tokens:,} validation tokens, build with {setting}"


def _samples(export: Export, who: str) -> str:
    has_its_merges = any(file.sha256 == GPT2_MERGES for file in export.dataset.manifest.files)
    if export.vocab_size == GPT2_TOKENS and has_its_merges:
        return f"{who} decodes samples with GPT-2's tokenizer, which is this corpus's."
    return f"{who} decodes samples with GPT-2's tokenizer, which garbles them. {_decoder(export)}"


def _decoder(export: Export) -> str:
    return f"Decode ids with: webtext tokenizer decode -t {export.path('tokenizer')}"


_TRAINERS: dict[str, dict[str, Callable[[Export], Iterator[str]]]] = {
    "nanogpt": {"nanoGPT": _nanogpt},
    "llmc": {"llm.c": _llmc, "modded-nanogpt": _modded_nanogpt},
    "megatron": {"Megatron": _megatron},
}
