from dataclasses import replace

import pytest
from cluster.rig import SECRET
from support import make_build, write_jsonl

from webtext import api
from webtext.pipeline.engine.build import Branch, Inputs
from webtext.pipeline.engine.executors.beam import beam_options, driver
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import UsageError

OUTPUT = "gs://bucket/corpus"
DATAFLOW = (
    "--project=my-project --region=us-central1 --temp_location=gs://bucket/temp --sdk_container_image=x"
)
FLINK = "--job_endpoint=localhost:8099 --environment_type=EXTERNAL --environment_config=localhost:50000"


@pytest.mark.parametrize(
    ("runner", "arguments", "complaint"),
    [
        ("DirectRunner", "corpus.jsonl", "an argument has no option: put --text"),
        ("Flink", "", "--runner takes"),
        ("Dask", "", "--scheduler ADDRESS go together"),
        ("Dask", "--parallelism=4", "--parallelism is not an option of a build on Dask"),
        ("DirectRunner", "--sampel 0.1", "--sampel is not an option"),
        ("DirectRunner", "--direct_running_mode=multi_processing", "--direct_running_mode is not an option"),
        ("DirectRunner", f"--s3_secret_acess_key={SECRET}", "--s3_secret_acess_key is not an option"),
        ("DirectRunner", "--s3_endpoint_url", "expected one argument"),
        ("DirectRunner", "--s3_profile s3://bucket", "--s3_profile: expected one argument"),
        ("DirectRunner", "--s3_anonymous commoncrawl", "expected nothing or a bucket, as in s3://my-bucket"),
        ("FlinkRunner", f"{FLINK} --sampel 0.1", "--sampel is not an option"),
        ("FlinkRunner", f"{FLINK} --parallelism=many", "--parallelism: invalid int"),
        ("FlinkRunner", f"{FLINK} --streaming", "batch job"),
        ("FlinkRunner", f"{FLINK} --dry_run=True", "only DataflowRunner"),
        ("FlinkRunner", f"{FLINK} --azure_connection_string={SECRET}", "not an option"),
        ("FlinkRunner", f"{FLINK} --flink_master=http://me:{SECRET}@localhost", "can't hold a password"),
        ("FlinkRunner", "--job_endpoint=localhost:8099", "the workers need webtext"),
        ("FlinkRunner", "--job_server_java_launcher=/no/java", "needs Java"),
        ("PortableRunner", "", "needs --job_endpoint"),
        ("PortableRunner", "--job_endpoint=embed", "every interface"),
        ("DataflowRunner", "--region=us-central1", "needs --project, --temp_location"),
        ("DataflowRunner", f"{DATAFLOW} --temp_location=/tmp", "must be a folder in a bucket"),
        ("DataflowRunner", f"{DATAFLOW} --staging_location=gs://bucket/", "must be a folder in a bucket"),
        ("DataflowRunner", f"{DATAFLOW} --temp_location={OUTPUT}/temp", "outside the output"),
        ("DataflowRunner", f"{DATAFLOW} --sdk_container_image=", "the workers need webtext"),
        ("DataflowRunner", f"{DATAFLOW} --setup_file=/no/setup.py", "there is no /no/setup.py"),
    ],
)
def test_bad_options_are_refused_by_name_and_without_secrets(runner, arguments, complaint, memory):
    with pytest.raises(UsageError, match=complaint) as refusal:
        api.build(OUTPUT, runner=runner, beam_options=arguments.split())
    assert SECRET not in str(refusal.value)


def test_keys_reach_the_build_but_not_beam(tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr(api, "run_job", lambda build, stages, **given: jobs.append((build, given)))
    arguments = [*FLINK.split(), "--s3_secret_access_key", SECRET, "--execution_mode_for_batch=BATCH_FORCED"]
    corpus = write_jsonl(tmp_path / "in.jsonl", ["Some words."])
    api.build(tmp_path / "out", text=corpus, runner="FlinkRunner", beam_options=arguments, progress=False)
    [(build, given)] = jobs
    assert build.clustered and build.storage_options == {"s3:// secret_access_key": SECRET}
    for_beam = given["runner"].args[0].get_all_options(retain_unknown_options=True)
    assert for_beam["execution_mode_for_batch"] == "BATCH_FORCED"
    assert for_beam["environment_cache_millis"] == 120_000
    assert for_beam["job_server_jvm_properties"] == ["-Xss64m"]
    assert SECRET not in f"{for_beam} {build}"


@pytest.mark.parametrize(("option", "workers", "expected"), [("", None, 8), ("=24", None, 24), ("=24", 3, 3)])
def test_the_cluster_and_not_the_drivers_cores_sizes_the_crawl(option, workers, expected):
    arguments = [*FLINK.split(), *([f"--parallelism{option}"] if option else [])]
    assert driver.prepare(make_build(OUTPUT), "FlinkRunner", arguments, workers)[0].workers == expected


LOCAL = File("/home/file", 0, "")


@pytest.mark.parametrize(
    "fields",
    [
        {"output": "/home/file"},
        {"reuse": ("/home/file",)},
        {"branches": {"a": Branch("a", Inputs(warc=(LOCAL._replace(path="s3://bucket/file"), LOCAL)))}},
        {"branches": {"a": Branch("a", Inputs(html=(LOCAL,)))}},
        {"settings": {"sources": {"a": {"filter": {"benchmarks": ["/home/file"]}}}}},
        {"settings": {"filter": {"benchmarks": ["/home/file"]}}},
        {"settings": {"links": {"block_domains": ["example.com", "@/home/file"]}}},
        {"settings": {"links": {"only_subreddits": ["@/home/file"]}}},
    ],
    ids=str,
)
def test_dataflow_refuses_every_kind_of_local_path(fields):
    beam_options.refuse_local_paths(make_build(OUTPUT, {"vocab": {"pretrained": "/home/tokenizer"}}))
    build = (
        make_build(OUTPUT, fields["settings"])
        if "settings" in fields
        else replace(make_build(OUTPUT), **fields)
    )
    with pytest.raises(UsageError, match="can't reach /"):
        beam_options.refuse_local_paths(build)
