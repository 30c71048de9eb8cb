"""The lookup stage on one made-up file of Common Crawl's index, at the scale of a whole WebText.

A crawl has about 2.7 billion pages in 300 files, so 45 million links are one for each 60 rows. Here half of
the rows are on hosts that have links, and a third of the links are found. The file is read from disk.
"""

import argparse
import gzip
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import ROOT

from webtext.pipeline.common.urls import identify_all
from webtext.pipeline.stages.crawl.common_crawl.stage import LOOKUP
from webtext.schemas import tables

sys.path.append(str(ROOT / "tests"))
from support import given, make_build, run_stages

CRAWL, CRAWL_ROWS, ROWS_PER_HOST, GROUP_ROWS = "CC-MAIN-2024-22", 2.7e9, 200, 1_500_000


def index_rows(rows: np.ndarray) -> pa.Table:
    def joined(*pieces: object) -> pa.Array:
        return pc.binary_join_element_wise(*pieces, "")

    site = joined("site", pa.array(rows // ROWS_PER_HOST + 10**7).cast(pa.string()))
    path = joined("/2017/06/what-was-said-about-", pa.array(rows * 7_919_000_003).cast(pa.string()), "/")
    return pa.table(
        {
            "url_surtkey": joined("example,", site, ")", path),
            "url": joined("https://www.", site, ".example", path),
            "url_host_name": joined("www.", site, ".example"),
            "fetch_time": pa.array(rows + 1_715_000_000_000, pa.timestamp("ms")),
            "fetch_status": np.full(len(rows), 200, np.int16),
            "warc_filename": joined(f"crawl-data/{CRAWL}/", pa.array(rows % 90_000).cast(pa.string())),
            "warc_record_offset": rows.astype(np.int32),
            "warc_record_length": rows.astype(np.int32),
        }
    )


def write_index(root: Path, count: int) -> None:
    name = "cc-index/subset=warc/0.parquet"
    for path in (listing := root / f"crawl-data/{CRAWL}/cc-index-table.paths.gz"), root / name:
        path.parent.mkdir(parents=True)
    listing.write_bytes(gzip.compress(name.encode()))
    schema = index_rows(np.arange(1)).schema
    with pq.ParquetWriter(root / name, schema, compression="gzip", compression_level=1) as writer:
        for start in range(0, count, GROUP_ROWS):
            writer.write_table(index_rows(np.arange(start, min(start + GROUP_ROWS, count))), GROUP_ROWS)


def look_up(root: Path, count: int) -> str:
    rows = np.arange(0, count, 30)
    held = index_rows(rows[rows // ROWS_PER_HOST % 2 == 0])["url"].to_pylist()
    links = [url + "absent" * bool(number % 3) for number, url in enumerate(held)]
    table = tables.conform(pa.table({"id": identify_all(links)[0], "url": links}), tables.ORIGIN)
    build = make_build(root / "out", {"crawl": {"common_crawl": [CRAWL], "common_crawl_url": str(root)}})
    start = time.process_time()
    found = sum(part.rows for part in run_stages(build, given("links", table), LOOKUP).current.of("captures"))
    seconds, memory = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    if found != len(links[::3]):
        sys.exit(f"found {found:,} captures, and not {len(links[::3]):,}")
    return (
        f"{len(links):,} links in {count:,} rows: {seconds:.1f} CPU s and {memory} MiB at most, "
        f"or {seconds * CRAWL_ROWS / count / 3600:.1f} CPU hours for the pages of a whole crawl"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=9_000_000, help="by default, as many as in a real file")
    count = parser.parse_args().rows
    with (
        tempfile.TemporaryDirectory() as root,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart,  # for a true peak
    ):
        apart.submit(write_index, Path(root), count).result()
        print(apart.submit(look_up, Path(root), count).result())


if __name__ == "__main__":
    main()
