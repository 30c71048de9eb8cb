"""Opens a fastText model that a setting names: a file, or "OWNER/NAME[/FILE]" on the Hugging Face hub.

Only the driver asks the hub. It keeps the model in the build's folder, where every worker finds it:

    stamp = storage.describe(fetch(name, build.output))     # on the driver
    labels, chances = load(path_of(name, output)).predict(as_lines(texts))
"""

import re
import tempfile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.engine.build import models_folder
from webtext.pipeline.io import storage
from webtext.schemas import extras
from webtext.schemas.errors import UsageError
from webtext.tokenizer import hub

MAGIC = (793712314).to_bytes(4, "little")
ENDINGS = (".bin", ".ftz")
HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?<!\.bin)(?<!\.ftz)(/(?P<file>\w[\w.-]*))?")


def path_of(name: str, output: str) -> str:
    if HUB_NAME.fullmatch(name) and not storage.exists(storage.absolute(name)):
        return f"{models_folder(output)}/{name.replace('/', '--')}"
    return storage.absolute(name)


def fetch(name: str, output: str) -> str:
    """Returns the model's path, once it is there. Refuses what `load` could not open."""
    require_extra()
    path = path_of(name, output)
    if not storage.exists(path):
        if not (hub_name := HUB_NAME.fullmatch(name)):
            raise UsageError(f"no fastText model at {name}")
        storage.copy(_download(**hub_name.groupdict()), path)
    if not storage.starts_with(path, MAGIC):
        raise UsageError(f"{name} is not a fastText model")
    return path


def load(path: str) -> Any:
    """A model can take gigabytes, so load it once in a process."""
    require_extra()
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        local = path
        if storage.is_remote(path):
            storage.copy(path, local := f"{folder}/model")
        try:
            return fasttext.load_model(local)
        except (ValueError, RuntimeError, MemoryError) as error:
            raise UsageError(f"can't load the fastText model {path}: {error}") from None


def as_lines(texts: pa.Array | pa.ChunkedArray) -> list[str]:
    """fastText takes each text as one line."""
    return pc.replace_substring(texts.fill_null(""), "\n", " ").to_pylist()


def require_extra() -> None:
    extras.require("fasttext", "a fastText model")


def _download(repository: str, file: str | None) -> str:
    if not file:
        models = [name for name in hub.file_names(repository) if name.endswith(ENDINGS)]
        if len(models) != 1 and "model.bin" not in models:
            listed = ", ".join(models) or "none"
            raise UsageError(f"name one model file, as {repository}/FILE. It has: {listed}")
        file = models[0] if len(models) == 1 else "model.bin"
    if not (path := hub.download(repository, file)):
        raise UsageError(f"{repository} on the hub has no {file}")
    return str(path)
