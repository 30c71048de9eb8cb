"""A job on a cluster can outlive its driver. Its ticket in the output folder lets a later build find it.

The job works only while the ticket is its own, so one that could not be found can do no harm.
"""

import json
import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from webtext.pipeline.engine.build import Build
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

DATAFLOW_API = "https://dataflow.googleapis.com"
SECONDS_TO_ANSWER = 30
ENDED = {"DONE", "FINISHED", "FAILED", "CANCELED", "CANCELLED", "DRAINED", "UPDATED"}


class Ticket(msgspec.Struct, frozen=True):
    run_id: str
    name: str
    service: str  # "Dataflow", "Flink", "Beam" for a job server, or "" if the job ends with its driver
    address: str = ""
    project: str = ""
    region: str = ""
    created_before: float | None = None  # a template's job predates its ticket: a later one is a namesake

    def __str__(self) -> str:
        place = f"in {self.project}, {self.region}" if self.project else f"at {self.address}"
        return f"{self.service} job {self.name} {place}" if self.service else f"job {self.name}"

    def running_id(self) -> str | None:
        """The cluster's id for the job, unless it has ended. Raises if the cluster can't be asked."""
        listing = _LISTINGS[self.service](self) if self.service else []
        running = (job_id for job_id, name, state in listing if name == self.name and state not in ENDED)
        return next(running, None)


def ticket_path(output: str) -> str:
    return f"{output}/private/job.json"


def read_ticket(output: str) -> Ticket | None:
    try:
        return msgspec.json.decode(storage.read_bytes(ticket_path(output)), type=Ticket)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_ticket(output: str, ticket: Ticket) -> None:
    storage.write_bytes(ticket_path(output), msgspec.json.encode(ticket))


def holds_ticket(build: Build) -> bool:
    ticket = read_ticket(build.output)
    return ticket is not None and ticket.run_id == build.run_id


def check_ticket(build: Build) -> None:
    if not holds_ticket(build):
        raise WebtextError(
            f"this job has no claim to {build.output}: "
            "another build has taken over, or the workers don't share that folder with the driver"
        )


def withdraw_ticket(build: Build) -> None:
    if holds_ticket(build):
        storage.remove([ticket_path(build.output)])


def refuse_if_running(ticket: Ticket, output: str, note: Callable[[str], None]) -> None:
    try:
        job_id = ticket.running_id()
    except Exception:  # each cluster's client has faults of its own
        note(f"can't ask whether {ticket} still runs. If so it will stop, and this build takes over")
        return
    if job_id:
        raise WebtextError(f"{ticket} is still building {output}: wait for it, or cancel it (id {job_id})")


_Listing = list[tuple[str, str, str]]  # id, name, state


def _get(url: str) -> Any:
    from urllib.request import urlopen

    with urlopen(url, timeout=SECONDS_TO_ANSWER) as response:
        return json.load(response)


def _flink_jobs(ticket: Ticket) -> _Listing:
    master = ticket.address if "://" in ticket.address else f"http://{ticket.address}"
    return [(job["jid"], job["name"], job["state"]) for job in _get(f"{master}/v1/jobs/overview")["jobs"]]


def _dataflow_jobs(ticket: Ticket) -> _Listing:
    url = f"{ticket.address}/v1b3/projects/{ticket.project}/locations/{ticket.region}/jobs?name={ticket.name}"
    if ticket.address == DATAFLOW_API:  # a ticket is only a file: no other address gets the user's token
        import google.auth
        from google.auth.transport.requests import AuthorizedSession

        credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        response = AuthorizedSession(credentials).get(url, timeout=SECONDS_TO_ANSWER)
        response.raise_for_status()
        answer = response.json()
    else:
        answer = _get(url)
    return [
        (job["id"], job["name"], job["currentState"].removeprefix("JOB_STATE_"))
        for job in answer.get("jobs", ())
        if datetime.fromisoformat(job["createTime"]).timestamp() < (ticket.created_before or math.inf)
    ]


def _job_server_jobs(ticket: Ticket) -> _Listing:
    import grpc
    from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

    api: Any = beam_job_api_pb2
    with grpc.insecure_channel(ticket.address) as channel:
        service = beam_job_api_pb2_grpc.JobServiceStub(channel)
        jobs = service.GetJobs(api.GetJobsRequest(), timeout=SECONDS_TO_ANSWER).job_info
    names = (job.pipeline_options.fields["beam:option:job_name:v1"].string_value for job in jobs)
    return [
        (job.job_id, name or job.job_name, api.JobState.Enum.Name(job.state))
        for job, name in zip(jobs, names, strict=True)
        if job.state != api.JobState.STOPPED  # prepared, but its driver died before starting it
    ]


_LISTINGS = {"Flink": _flink_jobs, "Dataflow": _dataflow_jobs, "Beam": _job_server_jobs}
