"""The mentions in Reddit's dumps, and a check of their scores."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import malformed, reddit
from webtext.pipeline.io.readers.reddit import Post
from webtext.pipeline.io.readers.streams import Span, plain_name
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.links import mentions

BATCH_POSTS = 8192
SCORES = "scores"  # a channel
# A month's mean score is 30 or more once votes are in, and 1 or 2 if it was captured at posting.
EARLY_MEAN = 2.5
EARLY_POSTS = 100


def read(task: Task[Any], span: Span) -> Iterator[tuple[pa.Table, float]]:
    """Mentions, each batch with the share of the span read so far."""
    linking: list[Post] = []
    for posts, fraction in reddit.read(span, malformed.sender(task)):
        found = [post for post in posts if post.url and not post.is_self]
        task.tally("posts", len(posts))
        task.tally("posts_without_link", len(posts) - len(found))
        task.advance(len(posts))
        linking += found
        if len(linking) >= BATCH_POSTS:
            yield _mentions(task, span.file, linking), fraction
            linking = []
    if linking:
        yield _mentions(task, span.file, linking), 1.0


def _mentions(task: Task[Any], file: File, posts: list[Post]) -> pa.Table:
    spellings = [post.url or "" for post in posts]
    seconds = np.array([post.created_utc for post in posts], np.float64)
    table = mentions.from_spellings(
        [f"https://www.reddit.com{url}" if url[0] == "/" and url[1:2] != "/" else url for url in spellings],
        source_id=[None if post.id is None else str(post.id) for post in posts],
        karma=[post.score for post in posts],
        subreddit=[post.subreddit for post in posts],
        created=pa.array(np.floor(seconds) * 1000, from_pandas=True).cast(pa.int64()),
        adult=[post.over_18 for post in posts],
    )
    _send_scores(task, file, table)
    return table


def _send_scores(task: Task[Any], file: File, table: pa.Table) -> None:
    dated = table.select(["created", "karma"]).drop_null()
    months, which = np.unique(dated["created"].to_numpy().astype("datetime64[M]"), return_inverse=True)
    scores = {
        "file": [plain_name(file.name)] * len(months),
        "month": [str(month) for month in months],
        "posts": np.bincount(which),
        "karma": np.bincount(which, dated["karma"].to_numpy()),
    }
    task.send(0, pa.table(scores), SCORES)


def note_early_scores(task: Task[Any]) -> None:
    sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
    for batch in task.receive_batches(SCORES):
        for row in batch.to_pylist():
            sums[row["file"], row["month"]] += row["posts"], row["karma"]
    early = defaultdict(list)
    for (name, month), (posts, karma) in sorted(sums.items()):
        if posts >= EARLY_POSTS and karma / posts < EARLY_MEAN:
            early[name].append(f"{karma / posts:.1f} in {month}")
    for name, means in early.items():
        task.note(
            f"{name}: the mean score is only {', '.join(means[:6])}. Its scores look captured too early, "
            "before the votes were in, so links.min_karma drops good links"
        )
