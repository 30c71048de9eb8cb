import random

import numpy as np
import pytest

from webtext.pipeline.stages.extract.decoding import as_utf8, is_utf8

EDGES = [
    bytes([each]) for each in bytes.fromhex("41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 ed ef f0 f4 f5 f8 ff")
]
WHOLE = [each.encode() for each in ("a" * 15, "é", "語", "😀", "\ufffd", "\U0010ffff")]


def test_the_check_for_utf8_agrees_with_python():
    draw, valid = random.Random(0), 0
    for _ in range(20_000):
        pieces = draw.choices(WHOLE, k=draw.randrange(5))
        pieces.insert(draw.randint(0, len(pieces)), b"".join(draw.choices(EDGES, k=draw.randrange(5))))
        data = b"".join(pieces)
        valid += (expected := data.decode(errors="ignore").encode() == data)
        assert is_utf8(np.frombuffer(data, np.uint8)) == expected, data
    assert 2000 < valid < 18_000


@pytest.mark.parametrize(("codec", "text"), [("cp1252", "le café à côté"), ("iso-2022-jp", "港の議会")])
def test_a_charset_that_shows_only_far_down_the_page(codec, text):
    page = f"<!-- {' ' * 3000} --><meta charset={codec}><p>{text * 9}"
    assert as_utf8(page.encode(codec), None, None) == page.encode()


def test_a_page_may_break_off_anywhere():
    page = b"<p>caf\xe9 au lait<META name=a content='b'><meta charset=cp1252>"
    for padding in (b"", b" " * 2000):
        for cut in range(len(page)):
            assert b"<p>caf" in as_utf8(padding + page[:cut], None, None) or cut < 6
            assert "café".encode() in as_utf8(padding + b" " * cut + page, None, None)
