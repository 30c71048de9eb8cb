"""Generates text for benchmarks, as Parquet. It is not real text: real sentences are drawn at random.

Documents have 4 to 200 sentences in paragraphs, and a URL on one of 200,000 sites of very unequal size.
One in twenty is a near-copy of another. Given other languages, a fifth of the documents are in those.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from webtext.pipeline.io.readers.streams import zstd

OTHER_LANGUAGES = ("deu", "fra", "spa", "rus")
SITES, NEAR_COPIES, ROWS_PER_GROUP = 200_000, 0.05, 4000
_SENTENCE = re.compile(r"(?:(?<=[.!?] )|^)[^\W\d_][^.!?\n]{30,250}[.!?](?= |$)", re.MULTILINE)


class Generator:
    def __init__(self, data: Path, *, multilingual: bool = False) -> None:
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for name in ("labelled", *["unmarked", "languages"] * multilingual):
            with zstd.open(data / "documents" / f"{name}.jsonl.zst", "rt") as lines:
                for row in map(json.loads, lines):
                    if (language := row.get("language", "eng")[:3]) in ("eng", *OTHER_LANGUAGES):
                        found[language] |= dict.fromkeys(_SENTENCE.findall(row["text"]))
        sentences = [sentence for own in found.values() for sentence in own]
        self._endings = len(sentences)  # each sentence is there twice, once to end a paragraph
        self._sentences = pa.array(
            [each + end for end in (" ", "\n\n") for each in sentences], pa.large_string()
        )
        self._counts = np.array([len(own) for own in found.values()])
        others = len(found) - 1
        self._shares = [0.8, *[0.2 / others] * others] if others else [1]

    def write(self, path: Path, size: float, seed: int) -> int:
        """At least `size` bytes of text. Returns how many."""
        rng, written = np.random.default_rng(seed), 0
        schema = pa.schema({"url": pa.string(), "text": pa.large_string()})
        with pq.ParquetWriter(
            path, schema, compression="zstd", compression_level=1, use_dictionary=False
        ) as writer:
            while written < size:
                texts = self._texts(rng)
                sites = (SITES ** rng.random(ROWS_PER_GROUP)).astype(int)
                urls = [f"https://site{site}.org/{seed}/{written}/{row}" for row, site in enumerate(sites)]
                writer.write_table(pa.table([urls, texts], schema=schema))
                written += pc.sum(pc.binary_length(texts)).as_py()
        return written

    def _texts(self, rng: np.random.Generator) -> pa.Array:
        lengths = rng.lognormal(3.4, 0.7, ROWS_PER_GROUP).clip(4, 200).astype(int)
        copies = int(NEAR_COPIES * ROWS_PER_GROUP)
        lengths[-copies:] = lengths[:copies]
        offsets = np.append(0, lengths.cumsum())
        languages = rng.choice(len(self._counts), ROWS_PER_GROUP, p=self._shares).repeat(lengths)
        drawn = (self._counts.cumsum() - self._counts)[languages] + rng.integers(self._counts[languages])
        drawn += self._endings * (rng.random(len(drawn)) < 0.25)
        drawn[-offsets[copies] :] = drawn[: offsets[copies]]
        drawn[offsets[-copies - 1 : -1]] = drawn[offsets[:copies] + 1]  # a copy's first sentence differs
        lists = pa.LargeListArray.from_arrays(offsets, self._sentences.take(drawn))
        return pc.ascii_rtrim_whitespace(pc.binary_join(lists, pa.scalar("", pa.large_string())))
