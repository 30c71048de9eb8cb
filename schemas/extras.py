"""The optional parts of an install."""

from importlib.util import find_spec

from webtext.schemas.errors import UsageError

MODULES = {"ask": ("openai",), "fasttext": ("fasttext",), "train": ("torch", "transformers")}


def require(extra: str, needed_by: str) -> None:
    """Imports nothing, and so is quick enough to call before any work."""
    if not all(map(find_spec, MODULES[extra])):
        raise UsageError(
            f'{needed_by} needs an extra: in your clone, run pip install ".[{extra}]",'
            f" or build the image with --build-arg EXTRAS={extra}"
        )
