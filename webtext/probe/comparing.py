"""Trains the same probe on several builds, for the same number of tokens, and scores the same texts."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
import numpy as np
import torch

from webtext.loader import TokenStream
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.stages.vocab.encoder import load_encoder
from webtext.probe import passages
from webtext.probe.model import new_model
from webtext.probe.scoring import model_nats
from webtext.probe.sizes import Size
from webtext.probe.training import batches, require_one_step, train
from webtext.terminal import printable


class BuildProbes:
    """The runs on one build. Their results are kept in its private/compare/, so none is made twice."""

    def __init__(self, dataset: Dataset, size: Size, texts: Mapping[str, Sequence[str]]) -> None:
        self.dataset, self.size, self.stream = dataset, size, TokenStream(dataset, "train")
        require_one_step(self.stream, size)
        encoder = load_encoder(f"{dataset.folder}/tokenizer")
        self.passages = [passages.encode(name, documents, encoder) for name, documents in texts.items()]

    def bits_per_byte(self, steps: int, seed: int, device: torch.device) -> list[float]:
        """One figure for each text."""
        files = [file.sha256 for file in self.stream.files]
        run = _digest(repr((files, self.stream.vocab_size, self.size, steps, seed, device.type)).encode())
        path = f"{self.dataset.folder}/private/compare/{run}.json"
        nats: dict[str, float] = msgspec.json.decode(storage.read_bytes(path)) if storage.exists(path) else {}
        keys = [_digest(passage.tokens.tobytes()) for passage in self.passages]
        if not nats.keys() >= set(keys):
            nats |= zip(keys, self._train_and_score(steps, seed, device), strict=True)
            with suppress(OSError):  # the build may be someone else's
                storage.write_bytes(path, msgspec.json.encode(nats))
        return [passage.bits_per_byte(nats[key]) for passage, key in zip(self.passages, keys, strict=True)]

    def _train_and_score(self, steps: int, seed: int, device: torch.device) -> list[float]:
        print(f"training on {printable(self.dataset.folder)} with seed {seed}", file=sys.stderr)
        model = new_model(self.size, self.stream.vocab_size, self.stream.end_of_text, seed).to(device)
        for _ in train(model, batches(self.dataset, self.size, steps, seed), self.size, steps):
            pass
        return [model_nats(model, passage.tokens, self.size.micro_batch) for passage in self.passages]


def common_steps(builds: Sequence[BuildProbes]) -> int:
    """The size's budget, but at most one pass over the smallest build, as repeats would count against it."""
    return min(
        min(size.default_steps(stream.vocab_size, len(stream)), (len(stream) - 1) // size.step_tokens)
        for size, stream in ((build.size, build.stream) for build in builds)
    )


def run_all(builds: Sequence[BuildProbes], steps: int, seeds: int, device: torch.device) -> np.ndarray:
    """Bits per byte, by build, seed and text."""
    return np.array([[build.bits_per_byte(steps, seed, device) for seed in range(seeds)] for build in builds])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
