import argparse
import dis
import os
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import regex
import unicodedata2

from webtext.kernels import bytecode, file_cache, unicode
from webtext.kernels.compiling import lean_kernel
from webtext.kernels.hashing import empty_table, find_slot, hash_bytes
from webtext.kernels.strings import as_arrow, as_strings

CHARACTERS = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)


@lean_kernel
def describe(data, flags, lowered):
    position = written = count = 0
    while position < len(data):
        code_point, position = unicode.decode_utf8(data, position)
        flags[count] = unicode.flags_of(code_point)
        written = unicode.encode_utf8(unicode.lower_case(code_point), lowered, written)
        count += 1
    return written


@lean_kernel
def hash_into_table(strings, keys, slots):
    for row in range(len(slots)):
        key = hash_bytes(strings.data, strings.offsets[row], strings.offsets[row + 1])
        slots[row] = find_slot(keys, key)
        keys[slots[row]] = key


def test_every_character_against_unicode_16():
    data = as_strings([CHARACTERS]).data
    flags, lowered = np.empty(len(CHARACTERS), np.uint8), np.empty(2 * len(data), np.uint8)
    lower = lowered[: describe(data, flags, lowered)].tobytes().decode()

    def having(flag):
        return "".join(CHARACTERS[index] for index in np.flatnonzero(flags & flag))

    categories = np.array([unicodedata2.category(char)[0] for char in CHARACTERS])
    names = {"L": "LETTER", "N": "NUMBER", "M": "MARK", "P": "PUNCTUATION", "S": "SYMBOL"}
    for category, name in names.items():
        assert np.array_equal(flags & getattr(unicode, name) > 0, categories == category)
    assert having(unicode.SPACE) == "".join(regex.findall(r"\s", CHARACTERS))
    assert set("日あアーกລកမཀ") < set(having(unicode.UNSPACED)) - set("a한жक。")
    changed = {char: small for char, small in zip(CHARACTERS, lower, strict=True) if char != small}
    assert "".join(changed) == having(unicode.UPPER)
    assert changed["\ua7cb"] == "ɤ"  # new in Unicode 16
    for char in CHARACTERS[:0x20000]:
        if "Cn" not in (unicodedata.category(char), unicodedata2.category(char)):
            assert changed.get(char, char) == char.lower()[0]


def test_equal_bytes_share_a_slot_and_others_do_not():
    generator = random.Random(0)
    texts = ["".join(generator.choices("a\0", k=generator.randrange(20))) for _ in range(5000)]
    slots = np.empty(len(texts), np.int64)
    hash_into_table(as_strings(texts), empty_table(len(texts)), slots)
    assert len(set(texts)) == len(set(slots)) == len(set(zip(texts, slots, strict=True)))


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string()])
def test_a_slice_of_arrow_is_not_copied(arrow_type):
    column = pa.array(["ab", "cd", "é"], arrow_type)
    strings = as_strings(pa.chunked_array([column[1:]]))
    assert strings.data.ctypes.data == column.buffers()[2].address + 2
    assert as_arrow(strings, pa.large_string()).to_pylist() == ["cd", "é"]


@pytest.mark.parametrize(("kind", "value"), [("lean_kernel", "step()"), ("kernel", "np.arange(3)[step()]")])
@pytest.mark.slow
def test_compiled_code_follows_helpers_and_outlives_a_read_only_folder(tmp_path, kind, value):
    decorators = f"import numpy as np\nfrom webtext.kernels.compiling import inlined, {kind}\n"
    (tmp_path / "main.py").write_text(
        f"{decorators}from helper import step\n@{kind}\ndef answer(): return {value}\n"
        "print(answer(), sum(answer.dispatcher.stats.cache_hits.values()))"
    )
    (tmp_path / "__pycache__").touch()  # unlike permissions, this stops root too
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run(constant):
        (tmp_path / "helper.py").write_text(
            f"{decorators}from webtext.kernels.intrinsics import count_ones\nSTEP = {2**constant - 1}\n"
            "@inlined\ndef step(): return count_ones(STEP)"
        )
        return subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"], env=environment).split()

    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
    assert len(list(tmp_path.glob("cache/webtext/kernels/answer-*.kernel"))) == 2


@pytest.mark.parametrize(
    "change",
    [
        "import sys; sys.modules['webtext.kernels.code_cache'] = None",  # as if one of its imports had moved
        "del numba.core.compiler.CompileResult._reduce",
        "numba.core.compiler.CompileResult._rebuild = lambda: None",
    ],
)
def test_kernels_compile_without_the_cache_if_numba_changes(tmp_path, change):
    (tmp_path / "main.py").write_text(
        f"import numba.core.compiler\n{change}\n"
        "from webtext.kernels.compiling import lean_kernel\n"
        "def answer(): return 42\n"
        "print(lean_kernel(answer)(), lean_kernel(answer)())"
    )
    done = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "42 42\n"
    assert done.stderr.count("each process compiles its own kernels") == 1


@pytest.mark.slow
@pytest.mark.parametrize("change", ["", "import sys; sys.modules['webtext.kernels.shortcuts'] = None"])
def test_helpers_take_defaults_and_keywords_even_if_numba_changes(tmp_path, change):
    (tmp_path / "main.py").write_text(
        f"{change}\nfrom webtext.kernels.compiling import inlined, lean_kernel\n"
        "@inlined\ndef less(one, other=1): return one - other\n"
        "@inlined\ndef both(x): return less(x), less(other=x, one=10)\n"
        "print(lean_kernel(lambda x: (*both(x), less(0.5, x)))(3))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment, text=True)
    assert output == "(2, 7, -2.5)\n"


@lean_kernel
def doubled(number):
    return 2 * number


@lean_kernel
def quadrupled(number):
    return doubled(doubled(number))


def test_a_kernel_can_call_one_that_is_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    lean_kernel(doubled.__wrapped__)(1)
    assert (doubled(1), quadrupled(1)) == (2, 4)
    assert doubled.dispatcher.stats.cache_hits


def test_a_second_process_waits_for_the_file_that_one_is_making(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    maker, waiter = file_cache.FileCache(__file__), file_cache.FileCache(__file__)

    def finish(seconds):
        maker.write("name", b"made")
        maker.unlock()

    monkeypatch.setattr(file_cache.time, "sleep", finish)
    maker.lock("name")
    waiter.lock("name")
    assert list(waiter.read("name")) == [b"made"]
    waiter.unlock()
    assert os.listdir(tmp_path) == ["name"]


def test_no_process_waits_for_ever_for_a_suspended_one(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(file_cache, "MOST_SECONDS_WAITED", 0.05)
    caches = [file_cache.FileCache(__file__) for _ in range(2)]
    for cache in caches:
        cache.lock("name")
    for cache in caches:
        cache.unlock()
    assert not os.listdir(tmp_path)


@pytest.mark.slow
def test_the_driver_imports_no_numba():
    code = "import sys, webtext.api; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_globals_of_a_function_are_those_that_dis_finds():
    many = "def f(x):\n    class C: y = other\n    return " + " + ".join(f"x.a{n} + g{n}" for n in range(200))
    source = Path(argparse.__file__).read_text() + "\n" + many
    for code in bytecode.nested(compile(source, "", "exec")):
        loads = (each for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        assert list(bytecode._globals_read(code)) == [each.argval for each in loads]
