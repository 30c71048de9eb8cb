"""Writes input files, and runs the stages that read them."""

import bz2
import gzip
import json
import lzma
import tempfile

from support import make_build, run_stages

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.streams import zstd


def zstd_long(data):
    """With the 2 GiB window of Reddit's dumps, which default readers refuse."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


CODECS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd_long}


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def warc_record(block, kind="conversion", **headers):
    """A header's name is written with underscores, as in `WARC_Target_URI`."""
    block = block.encode() if isinstance(block, str) else block
    headers = {"WARC_Type": kind, **headers, "Content_Length": len(block)}
    head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"WARC/1.0\r\n{head}\r\n".encode() + block + b"\r\n\r\n"


def run_on_files(stage, folder, settings=None, sample=1.0, **kinds):
    """Each kind of input, such as `reddit`, maps file names to their bytes."""
    folder = tempfile.mkdtemp(dir=folder)
    inputs = {}
    for kind, contents in kinds.items():
        for name, content in contents.items():
            with open(f"{folder}/{name}", "wb") as file:
                file.write(content)
        inputs[kind] = tuple(storage.describe(f"{folder}/{name}") for name in contents)
    return run_stages(make_build(f"{folder}/out", settings, inputs=Inputs(**inputs), sample=sample), stage)


def use_small_pieces(monkeypatch, stage_module, size):
    for module in (stage_module, "webtext.pipeline.engine.parts", "webtext.pipeline.engine.stage"):
        monkeypatch.setattr(f"{module}.piece_bytes", lambda total: size)
