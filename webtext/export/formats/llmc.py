"""llm.c and modded-nanogpt: a header of 256 int32, then uint16 with end-of-text before each document."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from webtext.export.advice import CONTEXT, GPT2_END_OF_TEXT, GPT2_TOKENS, RANKS, Export
from webtext.export.base import Format, Split, even_spans
from webtext.export.folder import Output, Writing
from webtext.loader import TokenStream

FILE_TOKENS = 100_000_000  # as llm.c has them
LLMC_BATCH = 4
MODDED_STEPS = 1555
MODDED_BATCH, MODDED_LONGEST = 393_216, 2048  # in tokens: its largest batch, and where it cuts a document
MODDED_VALIDATION, MODDED_VALIDATION_BATCH = 10_485_760, 2_097_152
MODDED_WARM_UP = 12  # validation batches that it reads in a row before it trains
MODDED_UNIT = RANKS * 128


def _outputs(split: Split) -> list[Output]:
    def write(start: int, stop: int, file: BinaryIO) -> Writing:
        stream = TokenStream(split.dataset, split.name)
        file.write(struct.pack("<3i", 20240520, 1, stop - start).ljust(256 * 4, b"\0"))
        if start == 0:  # the stream's last end-of-text moves to its front, and all else one place on
            file.write(struct.pack("<H", stream.end_of_text))
        for tokens in stream.read(max(0, start - 1), stop - 1):
            yield file.write(np.asarray(tokens, "<u2").data)

    return [
        Output((_pattern(split.name).replace("*", f"{index:06}"),), partial(write, *span))
        for index, span in enumerate(_spans(split.tokens, split.name))
    ]


def _spans(tokens: int, split: str) -> list[tuple[int, int]]:
    """The tokens of each file. modded-nanogpt opens a second training file before it reads the first."""
    most = FILE_TOKENS if split == "validation" else min(FILE_TOKENS, -(-tokens // 2))
    return even_spans(tokens, most) if tokens else []


def _llmc(export: Export) -> Iterator[str]:
    """Every file must hold one batch for all ranks, and one more token."""
    if export.vocab_size > GPT2_TOKENS:
        yield (
            f"It assumes {GPT2_TOKENS}: in train_gpt2.cu, set vocab_size to {export.vocab_size} and"
            f" padded_vocab_size to {export.padded_vocab_size}, and start from -e d12."
        )
    room, usual = (
        min(_shortest_file(export, split) for split in export.splits) - 1,
        RANKS * LLMC_BATCH * CONTEXT,
    )
    if room < RANKS * 64:
        yield f"It can't run: each file must hold a batch for all GPUs. {export.how_to_hold_out(usual + 1)}"
        return
    context = min(CONTEXT, room // RANKS // 64 * 64)
    batch = room // (RANKS * context)
    files = f"-i {export.path(_pattern(export.training))} -j {export.path(_pattern('validation'))}"
    yield f"On {RANKS} GPUs, run it with {files} -t {context} -b {min(batch, LLMC_BATCH)}"
    yield (
        f"The largest -b that fits is {batch:,}, or {room // context:,} on one GPU."
        f" Validation repeats itself after {export.tokens('validation'):,} tokens."
    )
    if room < usual:
        yield f"Its defaults of -t {CONTEXT} -b {LLMC_BATCH} do not fit. {export.how_to_hold_out(usual + 1)}"
    yield export.how_samples_decode("It")


def _modded_nanogpt(export: Export) -> Iterator[str]:
    """A training batch comes from one file, and the validation files are never read twice over."""
    if export.vocab_size > GPT2_TOKENS:
        yield f"Set vocab_size={export.vocab_size}."
    if export.end_of_text != GPT2_END_OF_TEXT:
        yield f"Set BOS_ID = {export.end_of_text}."
    room, usual = _shortest_file(export, "validation") - 2, MODDED_WARM_UP * MODDED_VALIDATION_BATCH + 2
    lengths = _first_lengths(export)
    read = np.minimum(lengths, MODDED_LONGEST)
    validation_batch = min(MODDED_VALIDATION_BATCH, room // MODDED_WARM_UP // MODDED_UNIT * MODDED_UNIT)
    fitting = int(read.sum() - RANKS * read.max(initial=0))  # each rank cuts its last document short
    batch = min(validation_batch, fitting // MODDED_UNIT * MODDED_UNIT)  # its model is sized for the former
    if batch <= 0:
        needed = MODDED_WARM_UP * MODDED_UNIT + 2
        remedy = export.how_to_hold_out(needed) if room < needed else "Build from more documents."
        yield f"It can't run: the files are too short for its batches on {RANKS} GPUs. {remedy}"
        return
    validation = min(room, MODDED_VALIDATION) // validation_batch * validation_batch
    yield f"Set train_files to {export.path(_pattern(export.training))}."
    yield f"Set val_files to {export.path(_pattern('validation'))}."
    yield f"Set val_batch_size = {validation_batch} and val_tokens = {validation}."
    if batch < MODDED_BATCH:
        yield f"Lower each stage's batch_size to at most {batch}."
    if validation_batch < MODDED_VALIDATION_BATCH:
        yield f"Its default validation does not fit. {export.how_to_hold_out(usual)}"
    if export.tokens(export.training) * read.sum() / lengths.sum() < 1.1 * MODDED_STEPS * min(
        batch, MODDED_BATCH
    ):
        yield "So that it can't run out of files, replace iter(files) with itertools.cycle(files)."
    if read.mean() < 600:
        divisor = max(1, int(read.mean() / 3))
        yield f"It has too few places for documents this short: in max_num_docs, replace 300 with {divisor}."
    yield "It prints no samples. " + export.how_to_decode


def _first_lengths(export: Export) -> np.ndarray:
    """Of the documents that lie whole in the first few million tokens of the first training file."""
    stream = TokenStream(export.dataset, export.training)
    tokens = np.concatenate(
        list(stream.read(0, min(max(1, _shortest_file(export, export.training) - 1), 1 << 22)))
    )
    return np.diff(np.flatnonzero(tokens == stream.end_of_text), prepend=-1)


def _pattern(split: str) -> str:
    return f"webtext_{'val' if split == 'validation' else split}_*.bin"


def _shortest_file(export: Export, split: str) -> int:
    return min((stop - start for start, stop in _spans(export.tokens(split), split)), default=0)


FORMAT = Format(_outputs, has_16_bit_ids=True, trainers={"llm.c": _llmc, "modded-nanogpt": _modded_nanogpt})
