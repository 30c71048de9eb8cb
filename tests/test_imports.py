"""Imports run one way, also those inside functions."""

import ast
import graphlib
from pathlib import Path

import pytest

import webtext

PACKAGE = Path(webtext.__file__).parent
LAYERS = ["schemas", "kernels", "tokenizer", "pipeline"]  # each may import those before it, and webtext/ all


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def named_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """Each of our modules, with those of ours that it imports."""
    folders = [PACKAGE, *(PACKAGE / layer for layer in LAYERS)]  # a search does not follow the symlinks
    paths = {module_name(path): path for folder in folders for path in folder.rglob("*.py")}
    return {
        name: {each if each in paths else each.rpartition(".")[0] for each in named_in(path)} & set(paths)
        for name, path in paths.items()
    }


def part(module, depth):
    return [*module.split("."), "", ""][depth]


def pairs(imports):
    return [(module, other) for module, others in imports.items() for other in others]


def test_no_modules_import_each_other(imports):
    assert "webtext.pipeline.engine.task" in imports["webtext.pipeline.engine.stage"]
    graphlib.TopologicalSorter(imports).prepare()


def test_no_two_stages_import_each_other(imports):
    graph = graphlib.TopologicalSorter()
    for module, other in pairs(imports):
        if part(module, 2) == part(other, 2) == "stages" and part(module, 3) != part(other, 3):
            graph.add(part(module, 3), part(other, 3))
    assert len(list(graph.static_order())) > 3


def test_no_layer_imports_one_above_it(imports):
    def height(module):
        return LAYERS.index(part(module, 1)) if part(module, 1) in LAYERS else len(LAYERS)

    assert [(module, other) for module, other in pairs(imports) if height(other) > height(module)] == []


def test_the_engine_and_what_runs_it_know_no_stage(imports):
    used = {
        part(other, 2)
        for module, other in pairs(imports)
        if part(module, 2) == "engine" and part(other, 1) == "pipeline"
    }
    assert used == {"engine", "io"}


def test_only_the_chain_imports_one_stage_beside_another(imports):
    stages = {other for other in imports["webtext.pipeline.chain"] if other.endswith(".stage")}
    stages.remove("webtext.pipeline.engine.stage")
    assert len(stages) >= 7
    importers = {module for module, other in pairs(imports) if other in stages}
    assert {module for module in importers if part(module, 1) == "pipeline"} == {"webtext.pipeline.chain"}
