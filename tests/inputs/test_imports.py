import subprocess
import sys

import pytest


@pytest.mark.slow
def test_extract_does_not_import_the_crawler():
    code = "import sys, webtext; webtext.extract(b'<p>Some text.</p>'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "webtext.pipeline.stages.extract.main_text" in modules
    assert not [name for name in modules if name.startswith(("webtext.pipeline.stages.crawl", "aiohttp"))]
