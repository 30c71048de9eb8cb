"""The step that drops documents which share a passage with a benchmark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.overlap.decontaminate import load_benchmarks
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.step import Columns, dropping
from webtext.schemas.reasons.filter import FilterReason
from webtext.schemas.settings.filter import FilterSettings


class BenchmarkOverlap:
    """A benchmark may hold an address or its placeholder, so both are tried. Only masked text is quoted."""

    def __init__(self, settings: FilterSettings) -> None:
        self._benchmarks, self._masks = load_benchmarks(settings.benchmarks), settings.mask_pii

    def __call__(self, documents: pa.Table) -> Columns:
        texts = documents["text"]
        masked = mask(texts) if self._masks else texts
        details = self._benchmarks.find(masked)
        changed = np.flatnonzero(pc.not_equal(masked, texts))
        for row, detail in zip(changed, self._benchmarks.find(texts.take(changed)), strict=True):
            if detail and not details[row]:
                details[row] = f"{detail.rpartition(': ')[0]}: a passage that holds an address"
        return dropping(FilterReason.BENCHMARK, details)
