from cluster import rig
from engine import toy_stages as toys
from support import make_build

from webtext.pipeline.engine.stage import Phase
from webtext.pipeline.executors.running import run_job


def test_a_crawls_tasks_run_side_by_side_even_in_one_bundle(tmp_path):
    like_a_crawl = toys.stage(Phase(rig.meet, over=toys.over(0, 1), side_by_side=True))
    records = run_job(make_build(tmp_path, workers=2, clustered=True), [like_a_crawl])
    assert records["toy"].counts == {"met": 2}
