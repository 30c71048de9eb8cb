"""From Reddit's outbound links to training shards for a language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from webtext.schemas.errors import InputError, UsageError, WebtextError

if TYPE_CHECKING:
    from webtext.api import build
    from webtext.loader import Loader
    from webtext.pipeline.engine.user_code.stages import Stage
    from webtext.pipeline.stages.extract.main_text import extract
    from webtext.tokenizer import Tokenizer

__all__ = ["InputError", "Loader", "Stage", "Tokenizer", "UsageError", "WebtextError", "build", "extract"]

# Imported on first use: numba takes a second.
_HOMES = {
    "Loader": "webtext.loader",
    "Stage": "webtext.pipeline.engine.user_code.stages",
    "Tokenizer": "webtext.tokenizer",
    "build": "webtext.api",
    "extract": "webtext.pipeline.stages.extract.main_text",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'webtext' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
