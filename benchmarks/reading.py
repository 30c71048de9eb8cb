"""The speed of each reader, and what a build pays for reading from a web server and not from disk.

Readers get the documents of DATA/documents/labelled.jsonl.zst in each format, and the pages of DATA/pages.
Their figure is megabytes of text or HTML per CPU second, the best of three runs. Builds are whole commands on
one worker, with start-up and all their processes counted. The server runs in this process, and is not.
"""

import argparse
import csv
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
from measure import BUILD, ROOT, children_cpu_seconds, cpu_seconds

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import warc
from webtext.pipeline.io.readers.archived import read_payload
from webtext.pipeline.io.readers.documents import read_texts
from webtext.pipeline.io.readers.faults import Fault
from webtext.pipeline.io.readers.inputs import find_inputs
from webtext.pipeline.io.readers.streams import Span, zstd

sys.path.append(str(ROOT / "tests"))
from file_server import serve


def write_formats(records: list[dict], folder: Path) -> Iterator[Path]:
    lines = "".join(f"{json.dumps(record)}\n" for record in records).encode()
    (folder / "a.jsonl").write_bytes(lines)
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(lines, 3))
    (folder / "a.jsonl.zst").write_bytes(zstd.compress(lines))
    (folder / "a.json").write_text(json.dumps(records, indent=1))
    pq.write_table(table := pa.Table.from_pylist(records), folder / "a.parquet", 1000)
    feather.write_feather(table, folder / "a.arrow", "uncompressed")
    for name, delimiter in ("a.csv", ","), ("a.tsv", "\t"):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([records[0], *map(dict.values, records)])
    (folder / "sources").mkdir()
    for record in records:
        (folder / "sources" / f"{record['id']}.py").write_text(record["text"])
    return folder.iterdir()


def text_bytes(path: Path) -> int:
    return sum(map(len, read_texts(find_inputs("unused", text=path).text, print)))


def page_bytes(path: Path) -> int:
    total = 0
    for record, block, _ in warc.records(Span.whole(storage.describe(str(path))), 1 << 25):
        with suppress(Fault):
            total += len(read_payload(record, block, 1 << 25).body)
    return total


def build_seconds(option: str, path: object) -> float:
    with tempfile.TemporaryDirectory() as output:
        command = [*BUILD, option, str(path), "-o", output, "--workers", "1"]
        before = children_cpu_seconds()
        subprocess.run(command, check=True, capture_output=True)
    return children_cpu_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with pages/ and documents/")
    parser.add_argument("--archives", type=int, default=8, help="how many files of pages to build from")
    parser.add_argument("--builds", type=int, default=2, help="of each kind, of which the quickest counts")
    args = parser.parse_args()
    archives = sorted(args.data.glob("pages/*.warc.gz"))[: args.archives]
    with zstd.open(args.data / "documents/labelled.jsonl.zst") as lines:
        records = [{"id": number, "text": json.loads(line)["text"]} for number, line in enumerate(lines)]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        readings = [(text_bytes, path) for path in sorted(write_formats(records, folder))]
        for read, path in [*readings, (page_bytes, archives[0])]:
            speed = read(path) / 1e6 / cpu_seconds(lambda: read(path))  # noqa: B023
            print(f"{path.name}: {speed:,.0f} MB/CPU s", flush=True)

        (folder / "warc.paths").write_text("\n".join(path.name for path in archives))
        for path in archives:
            (folder / path.name).symlink_to(path.resolve())
        with serve({path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}) as site:
            for option, name in [("--warc", "warc.paths"), ("--text", "a.parquet")] * bool(args.builds):
                places = folder / name, f"{site.url}/{name}"
                runs = [[build_seconds(option, place) for place in places] for _ in range(args.builds)]
                local, remote = map(min, zip(*runs, strict=True))
                times = f"{local:.1f} CPU s from disk and {remote:.1f} from a server"
                print(f"{option} {name}: {times}, {remote / local - 1:+.0%}", flush=True)


if __name__ == "__main__":
    main()
