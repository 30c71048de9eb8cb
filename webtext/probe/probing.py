"""One probe from end to end: train, score, save."""

import math
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from transformers import GPT2LMHeadModel

from webtext.export.folder import ResultFolder, copy_of
from webtext.loader import TokenStream
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.stages.vocab.encoder import load_encoder
from webtext.probe import passages
from webtext.probe.model import new_model, sample
from webtext.probe.passages import Passage
from webtext.probe.results import Point, Results, Score
from webtext.probe.scoring import model_nats, unigram_costs
from webtext.probe.sizes import SIZES
from webtext.probe.training import batches, require_one_step, train
from webtext.schemas.errors import UsageError

RESULTS = "probe.json"
MODEL_FILES = ("config.json", "generation_config.json", "model.safetensors")
CURVE_POINTS = 10
CURVE_SHARE = 0.04  # of the validation text, scored at each point


class Probe:
    """Reads and checks all that it can before any training, so that no mistake costs a run."""

    def __init__(self, dataset: Dataset, output: str, size: str, text_files: Sequence[str]) -> None:
        self.dataset, self.size_name, self.size = dataset, size, SIZES[size]
        self.stream = TokenStream(dataset, "train")
        self.output = ResultFolder(output, dataset)
        self.tokenizer_files = {
            os.path.basename(file.path): dataset.path(file) for file in dataset.require("tokenizer")
        }
        self.encoder = load_encoder(f"{dataset.folder}/tokenizer")
        self.passages = [self._validation(self.size.validation_bytes)]
        self.passages += [
            passages.encode(path, passages.file_texts(path), self.encoder) for path in text_files
        ]

    def run(self, steps: int | None, seed: int, device: torch.device) -> Results:
        size, stream, started = self.size, self.stream, time.monotonic()
        require_one_step(stream, size)
        self.output.reserve([RESULTS, *MODEL_FILES, *self.tokenizer_files])
        steps = steps or size.default_steps(stream.vocab_size, len(stream))
        model = new_model(size, stream.vocab_size, stream.end_of_text, seed).to(device)
        curve = self._train(model, steps, seed)
        results = Results(
            size=self.size_name,
            seed=seed,
            device=device.type,
            parameters=model.num_parameters(),
            steps=steps,
            tokens=steps * size.step_tokens,
            epochs=steps * size.step_tokens / len(stream),
            scores=self.score(model),
            curve=curve,
            sample=self.encoder.decode(sample(model, seed)),
            seconds=time.monotonic() - started,
        )
        self._save(model, results)
        return results

    def score(self, model: GPT2LMHeadModel) -> list[Score]:
        costs = unigram_costs(self.stream)
        return [
            Score(
                passage.name,
                passage.documents,
                passage.bytes,
                len(passage.tokens) - 1,
                self._bits_per_byte(model, passage),
                passage.bits_per_byte(float(costs[passage.tokens[1:]].sum())),
            )
            for passage in self.passages
        ]

    def saved_model(self) -> GPT2LMHeadModel:
        for name, path in self.tokenizer_files.items():
            saved = f"{self.output.path}/{name}"
            if not storage.exists(saved) or storage.read_bytes(saved) != storage.read_bytes(path):
                raise UsageError(f"the model in {self.output.path} was trained with another tokenizer")
        with tempfile.TemporaryDirectory() as local:
            for name in MODEL_FILES:
                Path(local, name).write_bytes(storage.read_bytes(f"{self.output.path}/{name}"))
            return GPT2LMHeadModel.from_pretrained(local)

    def _train(self, model: GPT2LMHeadModel, steps: int, seed: int) -> list[Point]:
        size = self.size
        glimpse = self._validation(int(CURVE_SHARE * size.validation_bytes))
        marks = {math.ceil(steps * point / CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)}
        curve, losses = [Point(0, None, self._bits_per_byte(model, glimpse))], []
        for step, loss in enumerate(train(model, batches(self.dataset, size, steps, seed), size, steps), 1):
            losses.append(loss)
            if step in marks:
                curve.append(Point(step, statistics.fmean(losses), self._bits_per_byte(model, glimpse)))
                losses.clear()
        return curve

    def _validation(self, most_bytes: int) -> Passage:
        texts = list(passages.validation_texts(self.dataset, most_bytes))
        return passages.encode("validation", texts, self.encoder)

    def _bits_per_byte(self, model: GPT2LMHeadModel, passage: Passage) -> float:
        return passage.bits_per_byte(model_nats(model, passage.tokens, self.size.micro_batch))

    def _save(self, model: GPT2LMHeadModel, results: Results) -> None:
        with tempfile.TemporaryDirectory() as local:
            model.save_pretrained(local)
            Path(local, RESULTS).write_bytes(msgspec.json.format(msgspec.json.encode(results)))
            sources = self.tokenizer_files | {name: f"{local}/{name}" for name in (*MODEL_FILES, RESULTS)}
            self.output.replace([copy_of(source, name) for name, source in sources.items()])


def saved_size(output: str) -> str:
    """The size of the model that an earlier probe saved."""
    if not storage.exists(path := f"{storage.absolute(output)}/{RESULTS}"):
        raise UsageError(f"{output} holds no trained probe: run without --score-only first")
    return msgspec.json.decode(storage.read_bytes(path), type=Results).size
