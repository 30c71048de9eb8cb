"""Runs the benchmarks that have a peer. Each prints rows for the table in docs/performance.md."""

import subprocess
import sys

from measure import ROOT, arguments

BENCHMARKS = "end_to_end links crawling extraction filtering deduplication scoring tokenizing loading"


def main() -> None:
    args = arguments(__doc__).parse_args()
    for name in BENCHMARKS.split():
        script = ROOT / "benchmarks" / f"{name}.py"
        subprocess.run([sys.executable, script, "--data", args.data, "--corpus", args.corpus], check=True)


if __name__ == "__main__":
    main()
