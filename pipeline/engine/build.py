"""What the user asked for."""

import os
import uuid
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from webtext.pipeline.storage import File
from webtext.schemas.settings import Settings


class Inputs(NamedTuple):
    reddit: tuple[File, ...] = ()
    urls: tuple[File, ...] = ()
    warc: tuple[File, ...] = ()
    html: tuple[File, ...] = ()
    text: tuple[File, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Build:
    output: str
    settings: Settings = field(default_factory=Settings)
    inputs: Inputs = field(default_factory=Inputs)  # for planning: a task sees only its piece
    sample: float = 1.0
    reuse: tuple[str, ...] = ()  # other builds' folders, only ever read
    workers: int = 1  # tasks that can run at once. No result may depend on it
    clustered: bool = False  # whether Beam's shuffle carries the exchange's batches
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def without_inputs(self) -> Self:
        return replace(self, inputs=Inputs())


def work_folder(output: str) -> str:
    return f"{output}/private/work"


def crawl_folder(output: str) -> str:
    return f"{output}/private/crawl"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
