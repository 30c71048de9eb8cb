"""The manual names only pages, files, commands and settings that exist."""

import re
import shlex
from pathlib import Path

import msgspec
import pytest

from webtext import cli
from webtext.schemas.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_source_files_exist(page):
    folders = "benchmarks|deploy|examples|kernels|pipeline|schemas|scripts|tests"
    paths = re.findall(rf"[` ]((?:{folders})/[\w./-]*\w)", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_commands_are_understood(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.findall(r"^webtext ([^|<>\n]*)", block.replace("\\\n", " "), re.MULTILINE):
            assert cli.parse(shlex.split(line, comments=True)).run


@each_page
def test_settings_exist(page):
    sections = {name: keys for name, keys in msgspec.to_builtins(Settings()).items() if keys}
    named = re.findall(rf"(?:`|--set '?)({'|'.join(sections)})\.(\w+)", page.read_text())
    files = {"json", "py", "toml", "txt"}  # as in vocab.json
    assert [f"{section}.{key}" for section, key in named if key not in {*sections[section], *files}] == []
