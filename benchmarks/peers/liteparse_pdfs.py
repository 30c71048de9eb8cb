"""liteparse's CPU seconds for the named PDFs, without OCR: the better of two runs, by output format."""

import json
import sys
import time

from liteparse import LiteParse


def seconds(form: str) -> float:
    parser = LiteParse(ocr_enabled=False, quiet=True, output_format=form, max_pages=5000)
    start = time.process_time()
    for path in sys.argv[1:]:
        parser.parse(path)
    return time.process_time() - start


print(json.dumps({form: min(seconds(form), seconds(form)) for form in ("markdown", "text")}))
