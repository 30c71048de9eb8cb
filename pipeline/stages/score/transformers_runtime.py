"""Scores by a text classifier of `transformers`, on as many of a text's first tokens as it takes."""

import fnmatch
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io import storage
from webtext.schemas import extras
from webtext.schemas.errors import UsageError
from webtext.tokenizer import hub

CONFIG = "config.json"
CPU_BATCH, GPU_BATCH = 4, 64  # texts
USUAL_POSITIONS = 512  # for a model that states no limit, such as XLNet or T5
CHARACTERS_PER_TOKEN = 100  # more than any token has, so the rest of a long text need not be tokenized


class _Config(msgspec.Struct):
    model_type: str = ""
    architectures: list[str] | None = None
    id2label: dict[int, str] = msgspec.field(default_factory=lambda: {0: "LABEL_0", 1: "LABEL_1"})


def fetch(name: str, output: str) -> str | None:
    """On the driver. The folder from which workers load the model, or None if it is of another kind."""
    folder, copy = storage.absolute(name), fasttext_models.path_of(name, output)
    if not storage.exists(f"{folder}/{CONFIG}"):
        if copy == folder or storage.exists(copy) or name.count("/") != 1:
            return None
        folder = f"{copy}.transformers"
        if not storage.exists(f"{folder}/{CONFIG}") and not _download(name, folder):
            return None
    require_extra()
    return folder


def classes_of(folder: str) -> list[str]:
    config = _config(storage.read_bytes(f"{folder}/{CONFIG}"))
    _require_classifier(config)
    return [name for _, name in sorted(config.id2label.items())] if len(config.id2label) > 1 else []


def _config(data: bytes) -> _Config:
    try:
        return msgspec.json.decode(data, type=_Config)
    except msgspec.DecodeError as error:
        raise UsageError(f"its {CONFIG} is damaged: {error}") from None


def _require_classifier(config: _Config) -> None:
    """transformers would give any other model a head of random weights."""
    if not any(name.endswith("ForSequenceClassification") for name in config.architectures or ()):
        raise UsageError(f"it is a {(config.architectures or ['bare model'])[0]}, and not a text classifier")


def require_extra() -> None:
    extras.require("train", "a transformers model")


def _download(repository: str, folder: str) -> bool:
    """Copies the model from the hub, with its config last. False if the hub has no such config."""
    if not (cached := hub.download(repository, CONFIG)):
        return False
    if not (config := _config(cached.read_bytes())).model_type:
        return False
    _require_classifier(config)
    require_extra()
    try:
        names = [name for name in hub.file_names(repository) if "/" not in name]
    except hub.HubUnreachable:
        names = [path.name for path in cached.parent.iterdir()]
    weights = fnmatch.filter(names, "*.safetensors") or fnmatch.filter(names, "pytorch_model*.bin")
    if not weights:
        raise UsageError(f"found no weights of {repository}, on the hub or in its cache")
    others = [name for name in names if name.endswith((".json", ".txt", ".model")) and name != CONFIG]
    for name in (*weights, *others, CONFIG):
        if path := hub.download(repository, name):
            storage.copy(str(path), f"{folder}/{name}")
    return True


def load(folder: str) -> "TransformersModel":
    if not storage.is_remote(folder):
        return TransformersModel(folder)
    with tempfile.TemporaryDirectory() as local:
        for file in storage.list_files(folder):
            storage.copy(file.path, f"{local}/{file.name}")
        return TransformersModel(local)


def _positions_of(model: Any) -> int:
    """How many tokens it takes. RoBERTa and its kin number them from after the padding token's id."""
    for name, module in model.named_modules():
        if name.endswith("position_embeddings") and getattr(module, "padding_idx", None) is not None:
            return len(module.weight) - module.padding_idx - 1
    stated = getattr(model.config, "max_position_embeddings", None) or 0
    return stated if stated > 0 else USUAL_POSITIONS


class TransformersModel:
    def __init__(self, folder: str) -> None:
        require_extra()
        import torch
        import transformers

        transformers.utils.logging.disable_progress_bar()
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
            model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, **options)
        except Exception as error:
            raise UsageError(f"can't load the model in {folder}: {type(error).__name__}: {error}") from None
        # In place of a missing tokenizer, transformers makes one that has only special tokens.
        if len(self._tokenizer) <= len(self._tokenizer.all_special_tokens):
            raise UsageError(f"the model in {folder} has no tokenizer beside it")
        self._model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        self._most_tokens = min(self._tokenizer.model_max_length, _positions_of(model))
        self.classes: Sequence[str] = classes_of(folder)

    def predict(self, texts: pa.ChunkedArray, cores: int) -> np.ndarray:
        """Threads share the model, and each takes whole batches, so their number changes no rounding."""
        starts = pc.utf8_slice_codeunits(texts, 0, CHARACTERS_PER_TOKEN * self._most_tokens).to_pylist()
        size, threads = (CPU_BATCH, cores) if self._model.device.type == "cpu" else (GPU_BATCH, 1)
        if self._tokenizer.pad_token is None or self._model.config.pad_token_id is None:
            size = 1
        order = np.argsort(list(map(len, starts)), kind="stable")  # so that batches need little padding
        options = {"truncation": True, "max_length": self._most_tokens, "padding": size > 1}
        batches = (
            self._tokenizer(
                [starts[row] for row in order[first : first + size]], return_tensors="pt", **options
            )
            for first in range(0, len(order), size)
        )
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self._run, batches)))[np.argsort(order)]

    def _run(self, batch: Any) -> np.ndarray:
        import torch

        with torch.inference_mode():
            outputs = self._model(**batch.to(self._model.device)).logits.float()
        if self._model.config.problem_type == "multi_label_classification":
            outputs = outputs.sigmoid()
        elif self.classes and self._model.config.problem_type != "regression":
            outputs = outputs.softmax(dim=1)
        return outputs.cpu().numpy()
