"""A cluster may run a task twice, or plan a stage again, and the second time may come late."""

import pytest
from engine import toy_stages as toys
from support import InThisProcess, documents, given, make_build, prose, rows, run_stages

from webtext.pipeline.engine import lifecycle, loop, parts
from webtext.pipeline.engine.build import work_folder
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Phase, State
from webtext.pipeline.engine.task import Supervisor, run_task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.score import cache
from webtext.pipeline.stages.score.stage import SCORE


class Twice:
    """Begins a second attempt before the first, and lets it write last."""

    def submit(self, order):
        class Overtaken(Supervisor):
            def advance(self, *_):
                self.first = InThisProcess().submit(order)

        run_task(order, late := Overtaken())
        return late.first


def wait_and_keep(task):
    task.advance(1)
    toys.keep_something_new(task)


@pytest.mark.parametrize("cache_key", [None, str])
def test_a_late_attempt_with_another_result_changes_no_file_in_use_and_is_tidied_away(cache_key, tmp_path):
    stage = toys.stage(Phase(wait_and_keep, over=toys.over(0), cache_key=cache_key))
    record = loop.run_stages(make_build(tmp_path, clustered=True), [stage], Twice()).current
    assert len(list(tmp_path.rglob("*.arrow"))) == 2 and parts.are_intact(record.parts)
    lifecycle.tidy(work_folder(str(tmp_path)), [record])
    assert list(map(str, tmp_path.rglob("*.arrow"))) == [part.path for part in record.parts]


def test_redo_deletes_the_earlier_runs_work_but_not_this_runs(tmp_path):
    def stored_scores():
        return {path for path in storage.walk(str(tmp_path)) if cache.is_cache_file(path)}

    source = given("source", documents(prose(3))).prepared(make_build(tmp_path))
    run_stages(make_build(tmp_path, clustered=True), source, SCORE)
    earlier = stored_scores()
    build = make_build(tmp_path, clustered=True, redo=("score",))
    state = run_stages(build, source, SCORE)
    assert (own := stored_scores()) and earlier and not own & earlier

    score = SCORE.prepared(build)
    late = lifecycle.begin(State(build, {"source": state.records["source"]}), score)
    lifecycle.plan(late, score, lifecycle.Step(0, False), Progress())
    assert stored_scores() == own and len(rows(state, "score", "columns")) == 3


def test_many_parts_are_checked_by_listing_their_stages_alone(memory, monkeypatch):
    monkeypatch.setattr(parts, "MANY_PARTS", 2)
    stage = toys.stage(Phase(toys.keep_something_new, over=toys.over(0, 1, 2), cache_key=str))
    record = run_stages(make_build("s3://bucket/out"), stage).current
    listed, page = [], memory.page
    monkeypatch.setattr(memory, "page", lambda prefix, token: listed.append(prefix) or page(prefix, token))
    assert parts.are_intact(record.parts)
    assert len(listed) == 1 and listed[0].startswith("s3://bucket/out/private/work/toy-")
    storage.write_bytes(record.parts[1].path, b"damaged")
    assert not parts.are_intact(record.parts)
