"""What runs in a Dask worker's own process."""

import pickle
import threading
from concurrent.futures import wait
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple

from distributed import Reschedule, Worker, WorkerPlugin, get_worker, secede
from distributed.utils import sync

from webtext.pipeline.engine import machine
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.pool import MOST_TASKS, Pool
from webtext.pipeline.engine.progress import Progress, Relay
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.task import Order
from webtext.pipeline.io import storage
from webtext.schemas.errors import WebtextError

MEMORY = "webtext-memory"  # a resource, in GiB
SECONDS_BETWEEN_REPORTS = 2.0


def name_of(run_id: str) -> str:
    """The topic of a build's reports, and the key of a task that the scheduler knows until it ends."""
    return f"webtext-{run_id}"


class Plugin(WorkerPlugin):
    """Makes each worker's memory a resource, so that the scheduler places tasks by what they need."""

    name, idempotent = MEMORY, True

    async def setup(self, worker: Worker) -> None:
        limit = worker.memory_manager.memory_limit or machine.shared_memory_bytes()
        await worker.set_resources(**{MEMORY: limit / 2**30})

    def teardown(self, worker: Worker) -> None:
        """A worker that has lost its scheduler closes, but its process would wait for the children."""
        for _, run_id in list(_sessions):
            end(run_id, worker)


class PickledOrder:
    """An order in a form that Dask neither looks into nor logs: it may hold keys."""

    def __init__(self, order: Order) -> None:
        self.version, self.pickled = version("webtext"), pickle.dumps(order, pickle.HIGHEST_PROTOCOL)


class Reply(NamedTuple):
    outcome: Outcome
    unreported: int  # of the units that the task did


def run(packed: PickledOrder) -> Reply | Exception:
    """An error is returned, and not raised, so that it reaches the user once and as it is."""
    try:
        if (own := version("webtext")) != packed.version:
            raise WebtextError(f"{get_worker().address} has webtext {own}, and the driver {packed.version}")
        order: Order = pickle.loads(packed.pickled)
        key = get_worker().address, order.build.run_id
        with _opening:
            if not (session := _sessions.get(key)):
                storage.configure(order.build.storage_options, Progress().note)
                jobs.check_registered(order.build)
                session = _sessions[key] = _Session(get_worker(), order.build.run_id)
        return session.run(order)
    except Reschedule:
        raise
    except Exception as error:
        return error


def end(run_id: str, dask_worker: Worker) -> None:
    """Kills the build's children on this worker."""
    if session := _sessions.pop((dask_worker.address, run_id), None):
        session.close()


class _Session:
    """One build on one worker. It ends by itself if the driver or the scheduler is lost."""

    def __init__(self, worker: Worker, run_id: str) -> None:
        self._worker, self._run_id = worker, run_id
        self._relay = Relay(lambda *report: worker.log_event(name_of(run_id), report), seconds=None)
        self._pool = Pool(MOST_TASKS, self._relay)
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def run(self, order: Order) -> Reply:
        try:
            return self._run(order)
        except Exception:
            if self._closed.is_set():  # if the build is still running, it needs this task done elsewhere
                raise Reschedule from None
            raise

    def _run(self, order: Order) -> Reply:
        future = self._pool.submit(order)
        # A crawl task frees its thread, so that the retry of another need not wait for the whole crawl.
        # It first waits for the phase's other tasks to be placed, or Dask might put them all on this worker.
        if order.side_by_side and not wait([future], SECONDS_BETWEEN_REPORTS).done:
            secede()
        return Reply(future.result(), self._relay.take(order.index)[0])

    def close(self) -> None:
        self._closed.set()
        self._pool.__exit__()

    def _watch(self) -> None:
        name, worker = name_of(self._run_id), self._worker
        with suppress(OSError, RuntimeError):  # the worker is closing
            while not self._closed.wait(SECONDS_BETWEEN_REPORTS):
                self._relay.flush()
                if sync(worker.loop, worker.scheduler.get_task_status, keys=[name])[name] is None:
                    break
        end(self._run_id, worker)


_sessions: dict[tuple[str, str], _Session] = {}  # by worker and run
_opening = threading.Lock()
