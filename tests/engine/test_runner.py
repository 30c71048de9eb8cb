import inspect
import os
from dataclasses import replace

import pyarrow as pa
import pytest
from cluster import rig
from engine import toy_stages as toys
from support import given, make_build, run_stages

from webtext.pipeline.chain import branches_of
from webtext.pipeline.engine import machine, parts
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.executors.running import run_job
from webtext.pipeline.engine.stage import Phase
from webtext.pipeline.io.storage import File
from webtext.schemas import extras
from webtext.schemas.errors import InputError, WebtextError

pytestmark = pytest.mark.slow

SENT = [*range(20, 30), *range(20)]
SHUFFLED = [number for receiver in range(3) for number in SENT if number % 3 == receiver]


def kept(records):
    return parts.read(records["toy"].of("kept"))["number"].to_pylist()


def runs(folder):
    return len((folder / "runs.log").read_text().split())


def test_a_failed_stage_resumes_and_a_finished_one_is_reused(tmp_path):
    (tmp_path / "fail").touch()
    with pytest.raises(InputError, match=r"^told to fail$"):
        run_job(make_build(tmp_path, workers=2), [toys.SHUFFLE])
    (tmp_path / "fail").unlink()
    for reused in (False, True):
        records = run_job(make_build(tmp_path), [toys.SHUFFLE])
        assert (kept(records), records["toy"].reused, runs(tmp_path)) == (SHUFFLED, reused, 3)


def test_a_worker_that_lacks_an_extra_stops_before_its_task(tmp_path, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "train", ("no_such_module",))
    with pytest.raises(WebtextError, match=r"a worker of this build needs an extra.*EXTRAS=train"):
        run_stages(make_build(tmp_path, extras=("train",)), toys.SHUFFLE)
    assert not (tmp_path / "runs.log").exists()


def test_only_an_item_that_hangs_or_keeps_crashing_is_given_up(tmp_path):
    phase = Phase(toys.guarded_items, over=toys.over(["fine", "killed once", "crashes", "hangs", "last"]))
    facts = run_job(make_build(tmp_path), [toys.stage(phase)])["toy"].facts
    assert facts == {
        "fine": "done",
        "killed once": "done",
        "crashes": "crash",
        "hangs": "timeout",
        "last": "done",
    }


def test_a_task_that_always_dies_ends_the_job_with_the_cause(tmp_path):
    with pytest.raises(
        WebtextError, match=r"out of memory in the toy stage, it seems: a worker died 3 times \(Killed"
    ):
        run_job(make_build(tmp_path), [toys.DYING])


@pytest.mark.parametrize(
    ("error", "is_shortage"),
    [
        (RecursionError("maximum recursion depth exceeded"), False),
        (ModuleNotFoundError("No module named 'torch'"), False),
        (RuntimeError("dictionary changed size during iteration"), False),
        (OSError("Corrupt snappy compressed data."), False),
        (RuntimeError("can't start new thread"), True),
        (ImportError("libarrow.so: failed to map segment from shared object"), True),
        (OSError("Could not find/load shared object file"), True),
    ],
)
def test_under_a_low_ulimit_only_a_failed_allocation_is_called_a_shortage(error, is_shortage, monkeypatch):
    monkeypatch.setattr(machine, "process_memory_limit", lambda: 10**9)
    with pytest.raises(WebtextError if is_shortage else type(error)), machine.naming_shortages():
        raise error


def test_a_fault_in_a_task_is_no_shortage_either(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "process_memory_limit", lambda: 10**9)
    with pytest.raises(RuntimeError, match="RecursionError"), machine.naming_shortages():
        run_job(make_build(tmp_path), [toys.stage(Phase(toys.recurse, over=toys.over(0)))])


def test_the_stack_does_not_grow_with_the_number_of_sources(tmp_path):
    branches = branches_of({f"source{n}": Inputs(text=(File("/in", 1, ""),)) for n in range(160)})
    stages = [
        replace(given("toy", pa.table({"number": [n]})), branch=name) for n, name in enumerate(branches)
    ]
    with rig.recursion_limit(len(inspect.stack(0)) + 100):
        state = run_stages(make_build(tmp_path, branches=branches), *stages, toys.stage(name="together"))
    assert parts.read(state.input)["number"].to_pylist() == list(range(160))


@pytest.mark.parametrize("count", [3, 120])
def test_a_stage_that_has_lost_a_part_runs_again(tmp_path, count):
    keeper = given("toy", *(pa.table({"number": [number]}) for number in range(count)))
    build = make_build(tmp_path)
    keeper = keeper.prepared(build)
    first = run_stages(build, keeper).current
    assert run_stages(build, keeper).current.reused
    os.remove(first.parts[1].path)
    again = run_stages(build, keeper)
    assert (again.current.reused, kept(again.records)) == (False, list(range(count)))
