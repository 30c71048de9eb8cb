"""Scores by a text classifier of `transformers`, on as many of a text's first tokens as it takes."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError

CONFIG = "config.json"
CPU_BATCH, GPU_BATCH = 4, 64  # texts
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
    _require_extra()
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


def _require_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise UsageError('a transformers model needs an extra: in your clone, run pip install ".[train]"')


def _download(repository: str, folder: str) -> bool:
    """Copies the model from the hub, with its config last. False if the hub has no such config."""
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    try:
        config = _config(Path(hf_hub_download(repository, CONFIG)).read_bytes())
    except (EntryNotFoundError, HfHubHTTPError, OSError):
        return False
    if not config.model_type:
        return False
    _require_classifier(config)
    _require_extra()
    wanted = ["*.json", "*.txt", "*.model", "*.safetensors"]
    try:
        cached = Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns="*/*"))
        if not any(cached.glob("*.safetensors")):
            snapshot_download(repository, allow_patterns="pytorch_model*.bin")
            wanted.append("pytorch_model*.bin")
    except Exception as error:  # the library's own message may hold a signed URL
        raise UsageError(f"can't download {repository} from the hub ({type(error).__name__})") from None
    files = [file for pattern in wanted for file in cached.glob(pattern)]
    for file in sorted(files, key=lambda file: file.name == CONFIG):
        storage.copy(str(file), f"{folder}/{file.name}")
    return True


def load(folder: str) -> "TransformersModel":
    if not storage.is_remote(folder):
        return TransformersModel(folder)
    with tempfile.TemporaryDirectory() as local:
        for file in storage.list_files(folder):
            storage.copy(file.path, f"{local}/{file.name}")
        return TransformersModel(local)


class TransformersModel:
    def __init__(self, folder: str) -> None:
        import torch
        import transformers

        transformers.utils.logging.disable_progress_bar()
        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
            model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, **options)
        except Exception as error:
            raise UsageError(f"can't load the model in {folder}: {type(error).__name__}: {error}") from None
        if len(self._tokenizer) <= len(
            self._tokenizer.all_special_tokens
        ):  # made up in place of a missing one
            raise UsageError(f"the model in {folder} has no tokenizer beside it")
        self._model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
        config = model.config
        self._most_tokens = min(
            self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512)
        )
        self.classes: Sequence[str] = classes_of(folder)

    def predict(self, texts: pa.ChunkedArray, cores: int) -> np.ndarray:
        """Threads share the model, and each takes whole batches, so their number changes no rounding."""
        starts = pc.utf8_slice_codeunits(texts, 0, CHARACTERS_PER_TOKEN * self._most_tokens).to_pylist()
        size, threads = (CPU_BATCH, cores) if self._model.device.type == "cpu" else (GPU_BATCH, 1)
        if self._tokenizer.pad_token is None or self._model.config.pad_token_id is None:
            size = 1
        order = np.argsort(
            [len(text) for text in starts], kind="stable"
        )  # so that batches need little padding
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
