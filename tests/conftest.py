import gc
import os
import signal
from pathlib import Path

import pytest

os.environ["NO_GCE_CHECK"] = "true"  # or Google's client asks the cloud metadata address who it is
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A shell starts a background job with Ctrl-C ignored, and the builds that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda descriptor: None  # no test cuts the power, and small builds would mostly wait for the disk


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and test


@pytest.fixture(scope="session")
def shared_data():
    """A folder of real pages, posts and archives, which the repository does not hold."""
    folder = Path(os.environ.get("WEBTEXT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set WEBTEXT_TEST_DATA to a folder with pages/, reddit/ and archives/")
    return folder
