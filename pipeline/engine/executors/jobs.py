"""A job on a cluster can outlive its driver. It is registered in private/job.json, for a later build to find.

A job works only while that file names it, so one that a later build could not find stops by itself.
"""

import json
import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.beam.logs import quiet_beam
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

DATAFLOW_API = "https://dataflow.googleapis.com"
SECONDS_TO_ANSWER = 30
ENDED = {"DONE", "FINISHED", "FAILED", "CANCELED", "CANCELLED", "DRAINED", "UPDATED"}


class Job(msgspec.Struct, frozen=True):
    run_id: str
    name: str
    service: str  # "Dataflow", "Flink", "Beam" for a job server, or "" if the job ends with its driver
    address: str = ""
    project: str = ""
    region: str = ""
    created_before: float | None = None  # for a template: a newer job of the same name is another one

    def __str__(self) -> str:
        place = f"in {self.project}, {self.region}" if self.project else f"at {self.address}"
        return f"{self.service} job {self.name} {place}" if self.service else f"job {self.name}"

    def running_id(self) -> str | None:
        """The cluster's id for the job, unless it has ended. Raises if the cluster can't be asked."""
        listing = _LISTINGS[self.service](self) if self.service else []
        running = (job_id for job_id, name, state in listing if name == self.name and state not in ENDED)
        return next(running, None)


def job_path(output: str) -> str:
    return f"{output}/private/job.json"


def read_job(output: str) -> Job | None:
    try:
        return msgspec.json.decode(storage.read_bytes(job_path(output)), type=Job)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def register(output: str, job: Job) -> None:
    storage.write_bytes(job_path(output), msgspec.json.encode(job))


def is_registered(build: Build) -> bool:
    job = read_job(build.output)
    return job is not None and job.run_id == build.run_id


def check_registered(build: Build) -> None:
    if not is_registered(build):
        raise WebtextError(
            f"this job has no claim to {build.output}: "
            "another build has taken over, or the workers don't share that folder with the driver"
        )


def unregister(build: Build) -> None:
    if is_registered(build):
        storage.remove([job_path(build.output)])


def refuse_if_running(job: Job, output: str, note: Callable[[str], None]) -> None:
    try:
        job_id = job.running_id()
    except Exception:  # each cluster's client has faults of its own
        note(f"can't ask whether {job} still runs. If so it will stop, and this build takes over")
        return
    if job_id:
        raise WebtextError(f"{job} is still building {output}: wait for it, or cancel it (id {job_id})")


_Listing = list[tuple[str, str, str]]  # id, name, state


def _get(url: str) -> Any:
    from urllib.request import urlopen

    with urlopen(url, timeout=SECONDS_TO_ANSWER) as response:
        return json.load(response)


def _flink_jobs(job: Job) -> _Listing:
    master = job.address if "://" in job.address else f"http://{job.address}"
    return [(each["jid"], each["name"], each["state"]) for each in _get(f"{master}/v1/jobs/overview")["jobs"]]


def _dataflow_jobs(job: Job) -> _Listing:
    url = f"{job.address}/v1b3/projects/{job.project}/locations/{job.region}/jobs?name={job.name}"
    if job.address == DATAFLOW_API:  # job.json could name any address, and no other gets the token
        import google.auth
        from google.auth.transport.requests import AuthorizedSession

        credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        response = AuthorizedSession(credentials).get(url, timeout=SECONDS_TO_ANSWER)
        response.raise_for_status()
        answer = response.json()
    else:
        answer = _get(url)
    return [
        (each["id"], each["name"], each["currentState"].removeprefix("JOB_STATE_"))
        for each in answer.get("jobs", ())
        if datetime.fromisoformat(each["createTime"]).timestamp() < (job.created_before or math.inf)
    ]


def _job_server_jobs(job: Job) -> _Listing:
    with quiet_beam():
        import grpc
        from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

    api: Any = beam_job_api_pb2
    with grpc.insecure_channel(job.address) as channel:
        service = beam_job_api_pb2_grpc.JobServiceStub(channel)
        jobs = service.GetJobs(api.GetJobsRequest(), timeout=SECONDS_TO_ANSWER).job_info
    names = (each.pipeline_options.fields["beam:option:job_name:v1"].string_value for each in jobs)
    return [
        (each.job_id, name or each.job_name, api.JobState.Enum.Name(each.state))
        for each, name in zip(jobs, names, strict=True)
        if each.state != api.JobState.STOPPED  # prepared, but its driver died before starting it
    ]


_LISTINGS = {"Flink": _flink_jobs, "Dataflow": _dataflow_jobs, "Beam": _job_server_jobs}
