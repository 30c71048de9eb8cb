"""Checks the options that are Beam's and not ours, before any job starts."""

import argparse
import os
import shutil
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import msgspec

from webtext.pipeline.engine.build import Build
from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError

LOCAL, FLINK, DATAFLOW, PORTABLE = RUNNERS = "DirectRunner", "FlinkRunner", "DataflowRunner", "PortableRunner"
NO_MASTER = ("[auto]", "[local]")  # Beam then runs a small Flink of its own
JAVA_STACK = "-Xss64m"  # Flink sends a job by recursing along its graph, which overflows the usual stack

# Those of the Flink runner's options that bear on a batch job and that only its Java side knows.
_FLINK_JAVA_OPTIONS = (
    "execution_mode_for_batch",
    "execution_retry_delay",
    "flink_conf_dir",
    "max_bundle_size",
    "number_of_execution_retries",
    "use_data_stream_for_batch",
)
# Beam would log their values, and they serve no path that a build can open.
_REFUSED = ("azure_connection_string", "aws_credentials_secret_manager")


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False, conflict_handler="resolve")

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def add_value_provider_argument(self, *names: str, **details: Any) -> None:
        self.add_argument(*names, **details)


def refuse_unknown(arguments: Sequence[str], runner: str) -> None:
    """Beam would drop them in silence, a misspelt --sample among them."""
    if arguments and not arguments[0].startswith("-"):
        raise UsageError(
            "an argument has no option: put --text, --urls, --reddit, --warc or --html before a file"
        )
    if arguments:  # named without its value, which may be a secret
        raise UsageError(f"{arguments[0].partition('=')[0]} is not an option of a build on {runner}")


def for_cluster(build: Build, runner: str, arguments: Sequence[str]) -> Any:
    """Beam's PipelineOptions."""
    from apache_beam.options.pipeline_options import DebugOptions, PipelineOptions

    parser = _Parser()
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)  # type: ignore[arg-type]
    for name in _FLINK_JAVA_OPTIONS if runner != DATAFLOW else ():
        parser.add_argument(f"--{name}", nargs="?")
    given, unknown = parser.parse_known_args(arguments)
    refuse_unknown([f"--{name}" for name in _REFUSED if getattr(given, name, None)], runner)
    if not given.template_location:  # a template's launcher adds options of its own
        refuse_unknown(unknown, runner)
    if given.streaming:
        raise UsageError("a build is a batch job: leave out --streaming")
    if runner != DATAFLOW and (given.dry_run or given.template_location):
        raise UsageError(f"only {DATAFLOW} has dry runs and templates")
    (_check_dataflow if runner == DATAFLOW else _check_portable)(given, build, runner)
    options = PipelineOptions(
        list(arguments),
        runner=runner,
        job_name=given.job_name or f"webtext-{build.run_id[:12]}",
        setup_file=given.setup_file and _setup_file(given.setup_file),
        save_main_session=False,
        pipeline_type_check=False,
        **_better_defaults(given, runner),
    )
    # With no file to stage, Flink's task managers need not share a disk with the job server.
    options.view_as(DebugOptions).add_experiment("disable_logging_submission_environment")
    return options


def _better_defaults(given: Any, runner: str) -> dict[str, Any]:
    if runner == DATAFLOW:  # its own 25 GB must hold the image, and each file that a task is writing
        return {"disk_size_gb": given.disk_size_gb or 100}
    return {
        # Without this, Flink starts the Python worker and its children anew for each step.
        "environment_cache_millis": int(given.environment_cache_millis) or 120_000,
        "job_server_jvm_properties": [JAVA_STACK, *given.job_server_jvm_properties],
    }


def values(options: Any) -> argparse.Namespace:
    return argparse.Namespace(**options.get_all_options())


def refuse_local_paths(build: Build) -> None:
    inputs = (file.path for branch in build.branches.values() for files in branch.inputs for file in files)
    for path in (build.output, *build.reuse, *inputs, *_paths_in_settings(build)):
        if not storage.is_remote(path):
            raise UsageError(f"Dataflow's workers can't reach {path}, a local path: use gs:// or s3://")


def _paths_in_settings(build: Build) -> Iterator[str]:
    """Those that workers open. A pretrained tokenizer is read by the driver."""
    yield from build.settings.dedup.against
    yield from filter(os.path.exists, (score.model for score in build.settings.scores.values()))
    for settings in map(build.settings.of, build.settings.source_names):
        yield from settings.filter.benchmarks
        lists = (value for value in msgspec.structs.astuple(settings.links) if isinstance(value, tuple))
        yield from (entry[1:] for entries in lists for entry in entries if entry.startswith("@"))


def _check_dataflow(given: Any, build: Build, runner: str) -> None:
    refuse_local_paths(build)
    if missing := [
        f"--{name}" for name in ("project", "region", "temp_location") if not getattr(given, name)
    ]:
        raise UsageError(f"{runner} needs {', '.join(missing)}")
    for name in ("temp_location", "staging_location"):
        if (place := getattr(given, name)) is None:
            continue
        if not place.startswith("gs://") or place.rstrip("/").count("/") < 3:  # Beam would make a bucket
            raise UsageError(f"--{name} must be a folder in a bucket, such as gs://my-bucket/temp")
        if f"{place}/".startswith(f"{build.output}/"):  # the staged graph holds every setting and key
            raise UsageError(f"--{name} must lie outside the output, which is for publishing")
    if not (given.sdk_container_image or given.setup_file or given.extra_packages):
        raise UsageError("the workers need webtext: give --sdk_container_image or --setup_file")
    storage.store_of(given.temp_location)  # names the missing extra or credentials


def _check_portable(given: Any, build: Build, runner: str) -> None:
    if given.job_endpoint == "embed":
        raise UsageError("--job_endpoint=embed listens on every interface: leave out --runner to run here")
    if runner == PORTABLE and not given.job_endpoint:
        raise UsageError(f"{runner} needs --job_endpoint")
    if "@" in given.flink_master:
        raise UsageError("--flink_master can't hold a password, since Beam and Flink would log it")
    starts_java = not (given.job_endpoint or given.flink_submit_uber_jar)
    if starts_java and not shutil.which(given.job_server_java_launcher):
        raise UsageError(f"{runner} needs Java on this machine, or else --job_endpoint")
    in_docker = given.environment_type == "DOCKER" or not (given.environment_type or on_this_machine(given))
    image = given.environment_config or given.environment_options
    if in_docker and not (image or given.setup_file or given.extra_packages):
        raise UsageError("the workers need webtext: give --environment_config or --setup_file")


def on_this_machine(options: Any) -> bool:
    """Whether the workers are threads of the driver, and so end with it."""
    embedded_flink = options.flink_master in NO_MASTER and not options.job_endpoint
    return options.environment_type == "LOOPBACK" or (embedded_flink and not options.environment_type)


def _setup_file(path: str) -> str:
    if not os.path.isfile(path := storage.absolute(path)):
        raise UsageError(f"--setup_file: there is no {path}")
    from importlib.metadata import distributions

    if not all(any(distributions(name=name)) for name in ("build", "setuptools")):
        raise UsageError("--setup_file needs tools to pack webtext with: pip install -U build setuptools")
    return path
