"""Runs the benchmarks that have a peer, and rewrites their table in docs/performance.md."""

import re
import subprocess
import sys

from measure import ROOT, arguments

BENCHMARKS = (
    "end_to_end",
    "links",
    "crawling",
    "extraction",
    "filtering",
    "deduplication",
    "scoring",
    "tokenizing",
    "loading",
)
PAGE = ROOT / "docs" / "performance.md"
HEADER = "| Work | Unit | webtext | Peer | Its figure | Ratio |\n|---|---|---|---|---|---|\n"


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = []
    for name in BENCHMARKS:
        command = [
            sys.executable,
            ROOT / "benchmarks" / f"{name}.py",
            "--data",
            args.data,
            "--corpus",
            args.corpus,
        ]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(printed, end="", flush=True)
        rows += re.findall(r"(?m)^\|.*x \|\n", printed)
    table = re.escape(HEADER) + r"(\|.*\n)*"
    PAGE.write_text(re.sub(table, lambda _: HEADER + "".join(rows), PAGE.read_text()))


if __name__ == "__main__":
    main()
