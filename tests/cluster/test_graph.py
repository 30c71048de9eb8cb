"""The graph that Flink and Dataflow get."""

from collections import Counter
from pathlib import Path

import pytest
from cluster import graphs, rig
from engine import toy_stages as toys
from support import make_build

from webtext.pipeline.chain import branches_of, chain
from webtext.pipeline.engine import exchange, parts
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.executors.beam import references, transforms
from webtext.pipeline.engine.stage import Phase
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import WebtextError


@pytest.mark.slow
def test_the_real_graph_is_one_line_and_does_not_hold_the_inputs_or_leave_a_password(tmp_path):
    (tmp_path / "links.txt").write_text("https://example.com/")
    links = File(str(tmp_path / "links.txt"), 20, "")
    pages = tuple(File(f"/pages/{hash(str(number))}.html", 1, "") for number in range(50_000))
    build = make_build(
        tmp_path / "out",
        {"crawl": {"proxy": f"http://me:{rig.SECRET}@localhost:1"}},
        branches=branches_of({"main": Inputs(urls=(links,), html=pages)}),
        storage_options={"s3_secret_access_key": rig.SECRET},
    )
    graph = graphs.pipeline_of(build, chain(build.branches)).to_runner_api()
    steps = [each for each in graph.components.transforms.values() if not each.subtransforms]
    assert len(steps) > 100 and max(len(step.inputs) for step in steps) == 1
    assert max(Counter(name for step in steps for name in step.inputs.values()).values()) == 1
    assert max(step.ByteSize() for step in steps) < 20_000
    stored = [path.read_bytes() for path in Path(build.output).rglob("*") if path.is_file()]
    assert stored and not any(rig.SECRET.encode() in data for data in stored)


def test_a_step_of_one_source_does_not_grow_with_the_number_of_sources(tmp_path):
    def largest_step(count):
        names = [f"source{number:03d}" for number in range(count)]
        branches = branches_of({name: Inputs(text=(File("/in.jsonl", 1, ""),)) for name in names})
        build = make_build(
            tmp_path, {"sources": {name: {"text": ["in"]} for name in names}}, branches=branches
        )
        stage = toys.stage(Phase(toys.log_run, over=toys.over(0)), branch="source000/files")
        graph = graphs.pipeline_of(build, [stage]).to_runner_api()
        steps = graph.components.transforms.values()
        return max(step.ByteSize() for step in steps if step.unique_name.startswith("Toy"))

    assert largest_step(160) < largest_step(1) + 200


@pytest.mark.slow
def test_a_graph_deeper_than_pythons_usual_stack_runs(tmp_path):
    stage = toys.stage(*[Phase(toys.log_run, over=toys.over())] * 50)
    with rig.recursion_limit(1000):
        assert "toy" in graphs.run(make_build(tmp_path, clustered=True), [stage])


def test_elements_and_keys_stay_small_whatever_the_tasks_carry(tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_DIRECT_SENDERS", 8)
    monkeypatch.setattr(transforms, "MOST_BATCHES", 5)
    heavy = toys.stage(
        Phase(toys.send_piece, over=toys.over(*(str(number) * 300_000 for number in range(10)))),
        Phase(toys.keep_received, over=toys.over(0)),
    )
    records, shuffles = graphs.run_traced(make_build(tmp_path, clustered=True), [heavy])
    assert [text[0] for text in parts.read(records["toy"].of("kept"))["text"].to_pylist()] == list(
        "0123456789"
    )
    assert [len(shuffle.sizes) for shuffle in shuffles] == [6, 6, 2, 2, 2, 2]  # with the state's reference
    assert max(size for shuffle in shuffles for size in shuffle.sizes) < 60


def test_a_stage_with_no_phases_leaves_a_record(tmp_path):
    assert graphs.run(make_build(tmp_path, clustered=True), [toys.stage()])["toy"].parts == []


def test_a_stored_state_that_was_changed_is_not_unpickled(tmp_path):
    reference = references.store(build := make_build(tmp_path), "a state")
    [path] = tmp_path.rglob(reference)
    path.write_bytes(path.read_bytes().replace(b"state", b"fraud"))
    with pytest.raises(WebtextError, match="is not as the job wrote it"):
        references.load(build, reference)


def test_a_crawls_tasks_run_side_by_side_even_in_one_bundle(tmp_path):
    like_a_crawl = toys.stage(Phase(rig.meet, over=toys.over(0, 1), side_by_side=True))
    records = graphs.run(make_build(tmp_path, workers=2, clustered=True), [like_a_crawl])
    assert records["toy"].counts == {"met": 2}


def test_a_runner_that_splits_bundles_can_give_away_the_crawl_tasks_that_wait(tmp_path):
    """They are not taken from the bundle until the one before has ended."""
    like_a_crawl = toys.stage(Phase(toys.log_start_and_end, over=toys.over(0, 1), side_by_side=True))
    build = make_build(tmp_path, workers=2, clustered=True)
    graphs.run(build, [like_a_crawl], graphs.pipeline_of(build, [like_a_crawl], splits_bundles=True))
    assert (tmp_path / "runs.log").read_text().split() == ["start", "end"] * 2
