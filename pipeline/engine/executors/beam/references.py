"""All that grows with the corpus lies in the work folder. The job's graph and elements only refer to it.

A reference is the checksum of what it refers to. So two attempts at one step can't overwrite each other,
and no worker unpickles a file that the job did not write. Settings and keys are never stored, as they may
hold passwords: they come with the graph.
"""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from webtext.pipeline.engine.build import Build, run_folder
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Order
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

_NO_BUILD = Build(output="", run_id="")


def store(build: Build, value: object) -> str:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    storage.write_bytes(f"{run_folder(build)}/{(reference := _checksum(data))}", data)
    return reference


def load(build: Build, reference: str) -> Any:
    data = storage.read_bytes(path := f"{run_folder(build)}/{reference}")
    if _checksum(data) != reference:
        raise WebtextError(f"{path} is not as the job wrote it")
    return pickle.loads(data)


def store_state(state: State) -> str:
    inputs = replace(_NO_BUILD, branches=state.request.branches, inputs=state.request.inputs)
    return store(state.request, replace(state, request=inputs))


def load_state(build: Build, reference: str) -> State:
    state: State = load(build, reference)
    return replace(
        state, request=replace(build, branches=state.request.branches, inputs=state.request.inputs)
    )


def store_orders(build: Build, orders: Sequence[Order]) -> str:
    return store(build, [replace(order, build=_NO_BUILD) for order in orders])


def load_orders(build: Build, reference: str) -> list[Order]:
    return [replace(order, build=build) for order in load(build, reference)]


def store_result(state: State) -> None:
    """Under a fixed name, since the job can't return a reference to the driver."""
    storage.write_bytes(f"{run_folder(state.request)}/result.json", msgspec.json.encode(state.records))


def load_result(build: Build) -> dict[str, Record]:
    return msgspec.json.decode(storage.read_bytes(f"{run_folder(build)}/result.json"), type=dict[str, Record])


def clear(build: Build) -> None:
    storage.remove(storage.walk(run_folder(build)))


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
