"""nanoGPT: bare uint16, with end-of-text after each document."""

import shlex
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from webtext.export.advice import CONTEXT, GPT2_PADDED, Export
from webtext.export.base import Format, Split, read_ahead
from webtext.export.folder import Output, Writing
from webtext.loader import Shard


def _outputs(split: Split) -> list[Output]:
    def write(file: BinaryIO) -> Writing:
        for tokens in read_ahead(split, Shard.tokens):
            yield file.write(np.asarray(tokens, "<u2").data)

    return [Output(("val.bin" if split.name == "validation" else "train.bin",), write)]


def _nanogpt(export: Export) -> Iterator[str]:
    """It draws windows at random, so only a window and its last target must fit."""
    if export.vocab_size > GPT2_PADDED:
        yield f"It assumes {GPT2_PADDED}: in train.py, set its vocab_size to {export.padded_vocab_size}."
    longest = min(map(export.tokens, export.splits)) - 1
    if longest < 1:
        yield f"It can't run without both train.bin and val.bin. {export.how_to_hold_out(CONTEXT + 1)}"
        return
    yield f"Run it with --dataset={shlex.quote(export.folder)} --block_size={min(longest, CONTEXT)}"
    yield f"The largest block_size that fits is {longest:,}, with any batch_size and eval_iters."
    if longest < CONTEXT:
        yield f"Its default of {CONTEXT} does not fit. {export.how_to_hold_out(CONTEXT + 1)}"
    yield export.how_samples_decode("sample.py")


FORMAT = Format(_outputs, has_16_bit_ids=True, trainers={"nanoGPT": _nanogpt})
