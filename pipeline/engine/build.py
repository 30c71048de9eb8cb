"""What the user asked for."""

import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from webtext.pipeline.io.storage import File
from webtext.schemas.manifest import Takedowns
from webtext.schemas.settings import MAIN, Settings


class Inputs(NamedTuple):
    reddit: tuple[File, ...] = ()
    urls: tuple[File, ...] = ()
    warc: tuple[File, ...] = ()
    html: tuple[File, ...] = ()
    text: tuple[File, ...] = ()


class Branch(NamedTuple):
    """Inputs of one source that pass through the first stages together, apart from all others."""

    source: str
    inputs: Inputs


@dataclass(frozen=True, kw_only=True)
class Build:
    output: str
    settings: Settings = field(default_factory=Settings)
    branches: Mapping[str, Branch] = field(default_factory=dict)  # by name
    source: str = MAIN  # this, `inputs` and `settings` are a branch's own in the view that `on` gives
    inputs: Inputs = field(default_factory=Inputs)  # for planning: a task sees only its piece
    user_code: Mapping[str, Any] = field(default_factory=dict)  # by name, for `Stage.find`
    sample: float = 1.0
    reuse: tuple[str, ...] = ()  # other builds' folders, only ever read
    redo: tuple[str, ...] = ()  # stages whose earlier work is not to be used
    takedowns: Takedowns = field(default_factory=Takedowns)  # what no branch may let through
    extras: tuple[str, ...] = ()  # that some stage needs, so that a worker without one fails at once
    workers: int = 1  # tasks that can run at once. No result may depend on it
    clustered: bool = False  # whether tasks run on other machines, and so perhaps twice at once
    storage_options: dict[str, str] = field(default_factory=dict, repr=False)
    current_folder: str = field(default_factory=os.getcwd)  # the driver's, where relative paths start
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def files(self) -> list[File]:
        """The inputs of all branches."""
        return [file for branch in self.branches.values() for files in branch.inputs for file in files]

    def on(self, branch: str) -> Self:
        """The build as a stage on this branch sees it. A stage on none sees it whole."""
        if not branch:
            return self
        source, inputs = self.branches[branch]
        return replace(self, settings=self.settings.of(source), branches={}, source=source, inputs=inputs)

    def without_inputs(self) -> Self:
        branches = {name: Branch(branch.source, Inputs()) for name, branch in self.branches.items()}
        return replace(self, branches=branches, inputs=Inputs(), user_code={})


def work_folder(output: str) -> str:
    return f"{output}/private/work"


def run_folder(build: Build) -> str:
    """For files that serve only this run."""
    return f"{work_folder(build.output)}/run-{build.run_id}"


def crawl_folder(output: str) -> str:
    return f"{output}/private/crawl"


def models_folder(output: str) -> str:
    return f"{output}/private/models"
