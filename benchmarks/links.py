"""The links stage beside a plain `json.loads` loop that does the same job, on one core.

The dump is the real posts of DATA/reddit, ten times over with each copy's URLs made distinct, as one .zst.
Both sides decompress it, give each link one spelling and an id, keep its best post and apply the default
rules. Ours also runs its exchange and writes its parts and ledger, while the loop holds a dict and writes
nothing. Each time is the least CPU time of three runs, without imports. The two must keep the same number
of links, to within the few whose spellings they merge differently.
"""

import hashlib
import html
import json
import platform
import sys
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

from measure import ROOT, arguments, cpu_seconds, print_row

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import lines
from webtext.pipeline.io.readers.streams import Span, zstd
from webtext.pipeline.stages.links.blocklists import BLOCKED_DOMAINS, BLOCKED_EXTENSIONS
from webtext.pipeline.stages.links.stage import LINKS

sys.path.append(str(ROOT / "tests"))
from support import make_build, run_stages

COPIES = 10


def write_dump(data: Path, path: str) -> int:
    files = storage.match(f"{data}/reddit/RS_*")
    posts = [json.loads(line) for file in files for line in lines.text_lines(Span.whole(file))]
    with zstd.open(path, "wt") as dump:
        for copy in range(COPIES):
            for post in posts:
                url = post["url"] and post["url"].replace("://", f"://copy{copy}.", 1)
                print(json.dumps(post | {"url": url}), file=dump)
    return COPIES * len(posts)


def plain_loop(path: str) -> int:
    best: dict[str, tuple] = {}
    with zstd.open(path, "rt", encoding="utf-8") as dump:
        for line in dump:
            post = json.loads(line)
            if post.get("is_self") or not post.get("url"):
                continue
            try:
                parts = urlsplit(html.unescape(post["url"]).strip())
                host, port = parts.hostname, parts.port
            except ValueError:
                continue
            if parts.scheme not in ("http", "https") or not host:
                continue
            fields = parse_qsl(parts.query, keep_blank_values=True)
            query = urlencode([field for field in fields if not field[0].startswith(("utm_", "fbclid"))])
            place = host if port in (None, 80, 443) else f"{host}:{port}"
            url = urlunsplit((parts.scheme, place, parts.path or "/", query, ""))
            link_id = hashlib.md5(url.partition("//")[2].encode()).hexdigest()
            karma = post.get("score") or 0
            passes = karma >= 3 and not post.get("over_18")
            created = int(float(post["created_utc"]))
            row = (passes, karma, -created, url, host, parts.path, post["id"], post.get("subreddit") or "")
            if link_id not in best or row > best[link_id]:
                best[link_id] = row
    return sum(passes and is_wanted(host, path) for passes, _, _, _, host, path, _, _ in best.values())


def is_wanted(host: str, path: str) -> bool:
    labels = host.split(".")
    blocked = any(".".join(labels[start:]) in BLOCKED_DOMAINS for start in range(len(labels)))
    return not blocked and path.rpartition(".")[2].lower() not in BLOCKED_EXTENSIONS


def links_stage(path: str) -> int:
    with tempfile.TemporaryDirectory() as output:
        build = make_build(output, inputs=Inputs(reddit=(storage.describe(path),)))
        return run_stages(build, LINKS).current.kept


def main() -> None:
    data = arguments(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        posts = write_dump(data, dump := f"{folder}/RS.zst")
        kept = links_stage(dump), plain_loop(dump)
        if abs(kept[0] - kept[1]) > kept[0] / 200:
            sys.exit(f"the two sides disagree: they keep {kept[0]} and {kept[1]} links")
        ours, theirs = cpu_seconds(lambda: links_stage(dump)), cpu_seconds(lambda: plain_loop(dump))
    peer = f"a json.loads loop, Python {platform.python_version()}"
    print_row("Reddit dump to links", "posts/s", posts / ours, peer, posts / theirs)


if __name__ == "__main__":
    main()
