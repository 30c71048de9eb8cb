"""The export formats. Each is a file of this folder that defines `FORMAT`, and a name in this list."""

from importlib import import_module

from webtext.export.base import Format

_NAMES = ("nanogpt", "llmc", "megatron", "packed", "jsonl", "hub")

FORMATS: dict[str, Format] = {name: import_module(f"{__name__}.{name}").FORMAT for name in _NAMES}
