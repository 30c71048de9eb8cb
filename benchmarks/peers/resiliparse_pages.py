"""Reads WARC files with fastwarc and extracts their pages with resiliparse. Prints one line of JSON."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding


def extract(folder):
    texts = {}
    for path in sorted(Path(folder).glob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                body = record.reader.read()
                html = bytes_to_str(body, record.http_charset or detect_encoding(body))
                texts[record.headers["WARC-Target-URI"]] = extract_plain_text(html, main_content=True)
    return texts


if __name__ == "__main__":
    few, warcs = sys.argv[1:]
    extract(few)
    start = time.process_time()
    texts = extract(warcs)
    seconds = time.process_time() - start
    print(json.dumps({"seconds": seconds, "texts": texts, "version": version("resiliparse")}))
