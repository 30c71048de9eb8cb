"""Time, memory and disk of `--until links` on a made-up .zst dump, with two workers. Linux only.

Every post has 450 bytes and a link of its own. Memory is the peak resident size of the largest process.
"""

import argparse
import tempfile
from pathlib import Path

from watch import WEBTEXT, watch

from webtext.pipeline.io.readers.streams import zstd


def write_dump(target: Path, posts: int) -> None:
    line = (
        b'{"id":"%x","url":"https://www.site%d.example/news/2016/the-long-title-of-article-%d","score":%d,'
        b'"subreddit":"s%d","created_utc":%d,"selftext":"' + b"x" * 280 + b'"}\n'
    )
    with zstd.open(target, "wb", level=1) as dump:
        for start in range(0, posts, 10_000):
            numbers = range(start, min(start + 10_000, posts))
            fields = (
                (n, n * 7919 % 1_000_003 // (1 + n % 50), n, n % 23, n % 5000, 1.2e9 + 7 * n) for n in numbers
            )
            dump.write(b"".join(line % values for values in fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="*", default=[100_000, 4_500_000, 45_000_000])
    print("| Posts | Seconds | Memory, MB | Disk, GB |\n|---|---|---|---|")
    for posts in parser.parse_args().posts:
        with tempfile.TemporaryDirectory() as folder:
            write_dump(dump := Path(folder, "RS.zst"), posts)
            output = Path(folder, "output")
            cost = watch(
                *WEBTEXT,
                "build",
                "--reddit",
                dump,
                "-o",
                output,
                "--until=links",
                "--workers=2",
                folder=output,
            )
        print(
            f"| {posts:,} | {cost.seconds:.1f} | {cost.megabytes:,} | {cost.peak_bytes / 1e9:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
