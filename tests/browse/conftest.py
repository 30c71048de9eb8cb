import shutil
from contextlib import ExitStack

import pytest
from browsing import Client, build
from support import published

from webtext.browse.server import serve
from webtext.browse.session import Builds


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """No test may change it."""
    return build(tmp_path_factory.mktemp("browse") / "corpus")


@pytest.fixture(scope="session")
def rebuilt(tmp_path_factory):
    settings = {"select.where": "stars > 0 or url like '%/0'", "filter.mask_pii": False}
    return build(tmp_path_factory.mktemp("browse") / "other", settings)


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built, tmp_path / "corpus")


@pytest.fixture(scope="session")
def ledger(built):
    """By URL."""
    return {row["url"]: row for row in published(built, "ledger")}


@pytest.fixture
def browse():
    with ExitStack() as stack:
        yield lambda *folders: Client(stack.enter_context(serve(Builds(list(map(str, folders))))))
