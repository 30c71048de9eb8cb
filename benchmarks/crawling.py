"""Crawling: pages per CPU second against Scrapy, and wall time against what politeness allows.

A replay server, in a process of its own, serves the archived pages gzipped as some 1,900 loopback hosts,
with 50 ms of latency and `--copies` links to each page. Both crawlers fetch each host's robots.txt and every
link in one process, with no delay. Ours keeps its default caps on rate and connections, also reads each
host's tdmrep.json, looks for opt-outs and writes WARC; Scrapy stores nothing. Only pages that ours keeps
are counted for it. The first row leaves out each program's start: it takes the CPU time of our stage's
tasks, and of Scrapy's reactor. The second counts everything, for us all of `webtext build --until crawl`.

Then one link to each page is crawled with the default settings. No polite crawler could finish before the
largest host's requests times the delay, or all requests divided by the rate cap.
"""

import compileall
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from measure import BUILD, ROOT, arguments, children_cpu_seconds, peer_python, print_row, run_json

from webtext.schemas.settings.crawl import CrawlSettings


def crawl(dump: Path, *options: str) -> dict:
    """Runs `webtext build`, and returns the manifest's entry for the crawl."""
    with tempfile.TemporaryDirectory() as output:
        command = [*BUILD, "--reddit", dump, "-o", output, "--until", "crawl"]
        loopback = '--set=crawl.allow_networks=["127.0.0.0/8"]'
        subprocess.run([*command, loopback, *options], check=True, capture_output=True)
        stages = json.loads(Path(output, "manifest.json").read_text())["stages"]
    entry = next(stage for stage in stages if stage["name"] == "crawl")
    assert set(entry["drops"]) <= {"opt_out"}, entry["drops"]
    return entry


def compare_speed(dump: Path) -> None:
    python = peer_python("scrapy")
    for folder in ("webtext", "pipeline", "schemas", "tokenizer", "kernels"):
        compileall.compile_dir(ROOT / folder, quiet=1)  # as an installed package is, and the peer
    start = children_cpu_seconds()
    ours = crawl(dump, "--workers=1", "--set=crawl.delay=0")
    between = children_cpu_seconds()
    theirs = run_json(python, ROOT / "benchmarks" / "peers" / "scrapy_crawl.py", dump)
    end = children_cpu_seconds()
    peer, unit = f"Scrapy {theirs['version']}", "pages per CPU s"
    print_row("Crawl", unit, ours["kept"] / ours["cpu_seconds"], peer, theirs["pages"] / theirs["seconds"])
    whole = f"Crawl {ours['kept']:,} pages, start-up included"
    print_row(whole, unit, ours["kept"] / (between - start), peer, theirs["pages"] / (end - between))


def compare_with_politeness(dump: Path, copies: int) -> None:
    posts = dump.read_text().splitlines(keepends=True)
    posts = posts[: len(posts) // copies]
    (one_copy := dump.with_name("RS_one_copy.jsonl")).write_text("".join(posts))
    hosts = Counter(urlsplit(json.loads(post)["url"]).hostname for post in posts)
    defaults = CrawlSettings()
    requests = len(posts) + 2 * len(hosts)
    least = max((max(hosts.values()) + 1) * defaults.delay, requests / defaults.max_rate)
    print_row("Crawl at the default pace", "wall s", crawl(one_copy)["seconds"], "politeness alone", least)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--server", type=Path, help="the replay script; by default DATA/../tools/replay_web.py"
    )
    parser.add_argument("--port", type=int, default=8752)
    parser.add_argument("--copies", type=int, default=3, help="links to each page")
    options = parser.parse_args()
    script = options.server or options.data.resolve().parent / "tools" / "replay_web.py"
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "RS_replay.jsonl")
        command = [sys.executable, script, *sorted(options.data.glob("pages/*.warc.gz")), "--dump", dump]
        command += [f"--port={options.port}", f"--copies={options.copies}", "--latency=0.05"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout and server.stdout.readline().startswith("ready"), (
                    "the server did not start"
                )
                compare_speed(dump)
                compare_with_politeness(dump, options.copies)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
