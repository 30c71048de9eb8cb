import pytest
from engine import toy_stages as toys
from support import make_build

from webtext.pipeline.engine import lifecycle, loop
from webtext.pipeline.engine.executors.pool import ATTEMPTS, MANY_TASKS, Pool
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Phase, State


def test_tasks_wait_for_the_memory_that_they_declare(tmp_path):
    stage = toys.stage(Phase(toys.log_start_and_end, over=toys.over(0, 1), memory_gb=16))
    with Pool(2, memory_bytes=8 << 30) as pool:
        for _ in range(2):
            pool.warm_up([toys.__name__])
        with pool._changed:
            pool._changed.wait_for(lambda: len(pool._idle) == 2)
        loop.run_stages(make_build(tmp_path), [stage], pool)
    assert (tmp_path / "runs.log").read_text().split() == ["start", "end"] * 2


def test_children_killed_at_one_stroke_cost_a_task_one_attempt(tmp_path):
    stage = toys.stage(Phase(toys.guarded_items, over=toys.over(["fine"])))
    [order] = lifecycle.plan(
        lifecycle.begin(State(make_build(tmp_path)), stage), stage, lifecycle.Step(0, False), Progress()
    )
    with Pool(ATTEMPTS) as pool:
        for _ in range(ATTEMPTS):
            pool.warm_up([])
        for child in list(pool._children):
            child.process.kill()
            child.process.wait()
        with pool._changed:
            pool._changed.wait_for(lambda: len(pool._idle) == ATTEMPTS)
        assert pool.submit(order).result().facts == {"fine": "done"}


def test_tasks_that_run_alone_take_turns_in_one_process(tmp_path):
    stage = toys.stage(Phase(toys.tell_process, over=toys.over(*range(6)), alone=True))
    with Pool(2) as pool:
        for _ in range(2):
            pool.warm_up([toys.__name__])
        with pool._changed:
            pool._changed.wait_for(lambda: len(pool._idle) == 2)
        state = loop.run_stages(make_build(tmp_path), [stage], pool)
    assert list(state.current.counts.values()) == [6]


@pytest.mark.parametrize(
    ("tasks", "patience", "side_by_side", "children"),
    [(4, 600, False, 1), (4, 0, False, 2), (4, 600, True, 2), (MANY_TASKS, 600, False, 2)],
)
@pytest.mark.slow
def test_only_a_small_quick_phase_has_a_single_child(
    tmp_path, monkeypatch, tasks, patience, side_by_side, children
):
    monkeypatch.setattr("webtext.pipeline.engine.executors.pool.PATIENCE_SECONDS", patience)
    stage = toys.stage(Phase(toys.tell_process, over=toys.over(*range(tasks)), side_by_side=side_by_side))
    with Pool(2) as pool:
        loop.run_stages(make_build(tmp_path), [stage], pool)
    assert len(pool._children) == children
