"""What the engine tells whoever is watching."""

from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage


class Progress:
    """Ignores it all. Calls come from several threads."""

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None: ...

    def advance(self, task: int, count: int, fraction: float | None) -> None:
        """A task did `count` more of the stage's unit, and `fraction` of its piece in all."""

    def compiling(self, change: int) -> None:
        """A worker has started (1) or ended (-1) the compilation of a kernel."""

    def note(self, text: str) -> None: ...

    def stage_finished(self, record: Record) -> None: ...
