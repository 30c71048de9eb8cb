"""What an export format is, and what the formats share."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, TypeVar

from webtext.export.advice import Export
from webtext.export.folder import Output, copy_of
from webtext.loader import Shard, open_shard
from webtext.pipeline.corpus.dataset import Dataset
from webtext.schemas.manifest import FileEntry
from webtext.schemas.wording import counted

UINT16_IDS = 1 << 16
GROUPS_PER_READ = 4

Group = TypeVar("Group")


class Split(NamedTuple):
    """One split of a build, and how it is to be exported."""

    dataset: Dataset
    name: str
    context: int
    workers: int

    @property
    def tokens(self) -> int:
        return self.dataset.manifest.tokens(self.name)

    @property
    def documents(self) -> int:
        return self.dataset.manifest.rows("text", self.name)

    @property
    def is_wide(self) -> bool:
        return (self.dataset.manifest.vocab_size or 0) > UINT16_IDS


def count_tokens(split: Split) -> str:
    return f"{counted(split.tokens, 'tokens')} in {count_documents(split)}"


def count_documents(split: Split) -> str:
    return counted(split.documents, "documents")


def copy_tokenizer(dataset: Dataset) -> list[Output]:
    return [copy_of(dataset.path(file), file.path) for file in dataset.manifest.files_in("tokenizer")]


class Format(NamedTuple):
    outputs: Callable[[Split], list[Output]]
    shared_outputs: Callable[[Dataset], list[Output]] = copy_tokenizer  # those that belong to no split
    contents: Callable[[Split], str] = count_tokens  # what the command says that it wrote
    reads: str = "tokens"  # the folder that the build must have
    has_16_bit_ids: bool = False
    takes_all_splits: bool = False  # or else one for training, and validation
    trainers: Mapping[str, Callable[[Export], Iterator[str]]] = {}  # the advice for each, by its name


def read_ahead(split: Split, decode: Callable[[Shard, int], Group]) -> Iterator[Group]:
    """The split's row groups in order, decoded by several threads for a format that has one file."""

    def read(entry: FileEntry, groups: range) -> list[Group]:
        with open_shard(split.dataset, entry) as shard:
            return [decode(shard, group) for group in groups]

    pending: deque[Future[list[Group]]] = deque()
    with ThreadPoolExecutor(split.workers) as pool:
        for entry in split.dataset.require("tokens", split.name):
            with open_shard(split.dataset, entry) as shard:
                group_count = shard.num_row_groups
            for start, stop in even_spans(group_count, GROUPS_PER_READ):
                pending.append(pool.submit(read, entry, range(start, stop)))
                if len(pending) > split.workers:
                    yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def even_spans(total: int, most: int) -> list[tuple[int, int]]:
    """Cuts `total` into the fewest spans of at most `most`, so that no last one is tiny.

    >>> even_spans(9, 4)
    [(0, 3), (3, 6), (6, 9)]
    """
    count = -(-total // most)
    return list(pairwise(total * index // count for index in range(count + 1)))
