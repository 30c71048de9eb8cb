import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = [
    path
    for folder in ("webtext", "kernels", "pipeline", "schemas", "tokenizer")
    for path in (ROOT / folder).rglob("*.py")
]
MODULES = {
    "webtext." + ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("webtext.")
    for path in FILES
    if ">>> " in path.read_text(encoding="utf-8") and "probe" not in path.parts  # which needs PyTorch
}


@pytest.mark.parametrize("name", sorted(MODULES))
def test_the_examples_show_real_output(name):
    failed, attempted = doctest.testmod(importlib.import_module(name.removesuffix(".__init__")))
    assert (failed, attempted > 0) == (0, True)
