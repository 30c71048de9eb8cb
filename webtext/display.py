"""What a build shows while it runs, and when it ends."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from statistics import fmean

from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as Bars
from rich.table import Table
from rich.text import Text

from webtext.pipeline.corpus.dataset import FOLDERS
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import MAX_NOTES, Record
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.stages.publish import funnel
from webtext.schemas.manifest import SPLITS, Manifest
from webtext.schemas.wording import counted
from webtext.terminal import printable

SECONDS_BETWEEN_LINES = 10
SECONDS_BEFORE_ESTIMATE = 2
LEAST_WIDTH_FOR_MEANINGS = 70  # of the terminal; in less they would get a line for each word


class _StageMeter:
    """How far one stage has come."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.started = self._compiling_since = time.monotonic()
        self.count = 0
        self.start_phase(0, 1)

    def start_phase(self, phase: int, tasks: int) -> None:
        weights = [each.weight for each in self.stage.phases]
        self._before, self._share = sum(weights[:phase]) / sum(weights), weights[phase] / sum(weights)
        self._side_by_side = self.stage.phases[phase].side_by_side
        self._fractions = [0.0] * max(tasks, 1)
        self._compilations = 0

    def compiling(self, change: int) -> None:
        """Time spent on compiling says nothing of the time left, so the stage's clock stops for it."""
        if self._compilations:
            self.started += time.monotonic() - self._compiling_since
        self._compilations, self._compiling_since = max(0, self._compilations + change), time.monotonic()

    def advance(self, task: int, count: int, fraction: float | None) -> None:
        self.count += count
        if fraction is not None and task < len(self._fractions):  # a cluster's reports may come late
            self._fractions[task] = fraction

    @property
    def fraction(self) -> float:
        """Tasks that run side by side end with the slowest."""
        return self._before + self._share * (min if self._side_by_side else fmean)(self._fractions)

    def throughput(self, seconds: float) -> str:
        return f"{counted(self.count, self.stage.unit)}, {self.count / max(seconds, 1e-3):,.0f}/s"

    def status(self) -> str:
        if self._compilations:
            return f"{self.fraction:4.0%}  compiling kernels, which only the first run does"
        elapsed = time.monotonic() - self.started
        status = f"{self.fraction:4.0%}  {self.throughput(elapsed)}"
        if self.fraction <= 0 or elapsed < SECONDS_BEFORE_ESTIMATE:
            return status
        return f"{status}, {timedelta(seconds=round(elapsed * (1 - self.fraction) / self.fraction))} left"


class _Display(Progress):
    """A bar for each stage on a terminal. Elsewhere, a plain line now and then."""

    def __init__(self, bars: Bars | None, names_branches: bool) -> None:
        self._names_branches = names_branches
        self._bars, self._lock = bars, threading.Lock()
        self._meter: _StageMeter | None = None
        self._bar = TaskID(0)
        self._notes: set[str] = set()
        self._printed_at = time.monotonic()

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None:
        with self._lock:
            if self._meter is None:
                self._meter, self._printed_at = _StageMeter(stage), time.monotonic()
                if self._bars:
                    self._bar = self._bars.add_task(self._title(stage.name, stage), total=1, status="")
            self._meter.start_phase(phase, tasks)
        self.advance(0, 0, None)

    def advance(self, task: int, count: int, fraction: float | None) -> None:
        with self._lock:
            if not (meter := self._meter):
                return
            meter.advance(task, count, fraction)
            if self._bars:
                self._bars.update(self._bar, completed=meter.fraction, status=meter.status())
            elif time.monotonic() - self._printed_at > SECONDS_BETWEEN_LINES:
                self._print(f"{self._title(meter.stage.name, meter.stage)}: {meter.status().strip()}")

    def compiling(self, change: int) -> None:
        with self._lock:
            if self._meter:
                self._meter.compiling(change)
        self.advance(0, 0, None)

    def note(self, text: str) -> None:
        with self._lock:
            if text not in self._notes and len(self._notes) < MAX_NOTES:
                self._notes.add(text)
                self._print("\n".join(map(printable, text.splitlines())))

    def stage_finished(self, record: Record) -> None:
        for note in record.notes:  # of tasks that ran before, or elsewhere
            self.note(note)
        with self._lock:
            title = self._title(record.stage, record)
            status = "reused" if record.reused else f"done in {record.seconds:.1f} s"
            if self._meter and self._meter.count:
                status += f", {self._meter.throughput(record.seconds)}"
            if self._bars:
                bar = self._bar if self._meter else self._bars.add_task(title, total=1, status="")
                self._bars.update(bar, completed=1, status=status)
            else:
                self._print(f"{title}: {status}")
            self._meter = None
            self._notes.clear()

    def _title(self, name: str, stage: Stage | Record) -> str:
        which = stage.variant or (self._names_branches and stage.branch)
        return f"{name} ({which})" if which else name

    def _print(self, line: str) -> None:
        self._printed_at = time.monotonic()
        if self._bars:
            self._bars.console.print(Text(line))
        else:
            print(line, file=sys.stderr, flush=True)


@contextmanager
def show_progress(*, names_branches: bool = False) -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _Display(None, names_branches)
        return
    columns = TextColumn("{task.description:8}"), BarColumn(20), TextColumn("{task.fields[status]}")
    with Bars(*columns, console=console, refresh_per_second=5, redirect_stdout=False) as bars:
        yield _Display(bars, names_branches)


def print_summary(manifest: Manifest, output: str, notes: Sequence[str] = ()) -> None:
    """The funnel: what each stage dropped and why, and where the rest is."""
    table = Table(box=None, pad_edge=False)
    table.add_column("Stage", no_wrap=True)
    table.add_column("Count", justify="right", no_wrap=True)
    table.add_column("Fate", no_wrap=True)
    table.add_column("")
    for source in funnel.sources_to_show(manifest):
        if source:
            table.add_row(Text(f"[{source}]"), style="bold")
        for level in (levels := funnel.levels(manifest, source)):
            asides = funnel.asides(manifest, level.stage, source)
            table.add_row(level.stage, f"{level.entered:,}", f"{level.unit} in", asides)
            for drop in level.drops:
                table.add_row(
                    "", f"-{drop.rows:,}", Text(printable(drop.reason)), Text(drop.meaning), style="dim"
                )
        if source:
            table.add_row("", f"{levels[-1].kept:,}", f"{levels[-1].unit} kept", end_section=True)
            table.add_row()
    table.add_row("kept", f"{manifest.kept:,}", funnel.levels(manifest)[-1].unit, style="bold")
    if manifest.tokens():
        about = f"{manifest.tokens('validation'):,} for validation; vocabulary of {manifest.vocab_size:,}"
        table.add_row("", f"{manifest.tokens():,}", "tokens", about, style="bold")
    if set(manifest.splits) - set(SPLITS):
        for split in manifest.splits:
            about = f"{manifest.tokens(split):,} tokens" if manifest.tokens() else ""
            table.add_row("", f"{manifest.rows('text', split):,}", f"rows in {split}", about)
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 140)
    if console.width < LEAST_WIDTH_FOR_MEANINGS:
        table.columns.pop()
    for segments in ([], *console.render_lines(table), []):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()  # a table pads its last column
        console.print(line)
    for remark in funnel.selection_remarks(manifest):
        print(printable(remark))
    folders = [f"{name}/" for name in FOLDERS if manifest.files_in(name)]
    print(f"Output in {printable(output)}: {', '.join(folders)} and report.html")
    for note in notes:
        print(printable(note))
