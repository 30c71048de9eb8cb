"""The driver's side: submits tasks, passes on the workers' reports, and says when nothing can run."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import distributed
from distributed import Client, KilledWorker

from webtext.pipeline.engine import loop
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.dask import worker
from webtext.pipeline.engine.progress import Progress, deliver
from webtext.pipeline.engine.records import Outcome, Record, digest
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.engine.task import Order, sort_batches
from webtext.pipeline.io import storage
from webtext.schemas.errors import UsageError, WebtextError

POLL_SECONDS = 5.0


def run(
    scheduler: str | Client, workers: int | None, build: Build, stages: Sequence[Stage], progress: Progress
) -> dict[str, Record]:
    """The stages' records. `workers` is the user's choice, if they made one."""
    with _connected(scheduler) as client:
        jobs.register(build.output, jobs.Job(build.run_id, worker.name_of(build.run_id), ""))
        try:
            with _Executor(client, build.run_id, progress).session() as executor:
                build = replace(build, workers=workers or executor.threads or 1)
                return loop.run_stages(build, stages, executor, progress).records
        except KeyboardInterrupt:
            storage.retries.give_up()
            raise
        finally:
            with suppress(OSError):
                jobs.unregister(build)


@contextmanager
def _connected(scheduler: str | Client) -> Iterator[Client]:
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if (is_file := scheduler.endswith(".json")) and not storage.exists(scheduler):
        raise UsageError(f"--scheduler: there is no {scheduler}")  # Dask would wait for it in silence
    try:
        client = Client(**{"scheduler_file" if is_file else "address": scheduler}, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"can't reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client


class _Executor:
    def __init__(self, client: Client, run_id: str, progress: Progress) -> None:
        self._client, self._run_id, self._progress = client, run_id, progress
        self._name = worker.name_of(run_id)
        self._running: set[distributed.Future] = set()
        self._fetchers = ThreadPoolExecutor(storage.REQUESTS_AT_ONCE)
        self._ended = threading.Event()
        self._largest_gb = self._needed_gb = 0.0
        self.threads = 0

    @contextmanager
    def session(self) -> Iterator["_Executor"]:
        """Begins once there is a worker."""
        client = self._client
        client.register_plugin(worker.Plugin())
        client.subscribe_topic(self._name, self._deliver)
        heartbeat = client.submit(int, key=self._name)
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            with self._explaining():
                heartbeat.result()
                self._poll()
            yield self
        finally:
            self._ended.set()
            if client.status == "running":  # if not, the workers end the build by themselves
                with suppress(OSError):
                    client.cancel([heartbeat, *self._running])
                    client.unsubscribe_topic(self._name)
                    client.run(worker.end, self._run_id, on_error="ignore")
            self._fetchers.shutdown(wait=False, cancel_futures=True)

    def submit(self, order: Order) -> Future[Outcome]:
        """A task that needs more memory than any worker has gets the largest, and all of it."""
        self._needed_gb = min(order.memory_gb or 0, self._largest_gb)
        # Keys that start alike are a group, which the scheduler queues until threads are free.
        group = digest([self._run_id, order.folder, order.phase, order.work is sort_batches])
        with self._explaining():
            remote = self._client.submit(
                worker.run,
                worker.PickledOrder(order),
                key=(f"{order.stage}-{group}", order.index),
                resources={worker.MEMORY: self._needed_gb} if self._needed_gb else None,
            )
        self._running.add(remote)
        local: Future[Outcome] = Future()
        fetch = partial(self._fetch, remote, local, order.index)

        def fetch_later(_: object) -> None:
            with suppress(RuntimeError):  # the build has ended
                self._fetchers.submit(fetch)

        remote.add_done_callback(fetch_later)
        return local

    def _fetch(self, remote: distributed.Future, local: Future[Outcome], index: int) -> None:
        try:
            with self._explaining():
                reply = remote.result()
            if isinstance(reply, Exception):
                raise reply
            self._progress.advance(index, reply.unreported, 1)
            local.set_result(reply.outcome)
        except Exception as error:
            local.set_exception(error)
        finally:
            self._running.discard(remote)
            remote.release()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        again = "The same command goes on from there"
        try:
            yield
        except KilledWorker:
            raise WebtextError(f"one task has lost too many Dask workers. {again}") from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise WebtextError(f"lost touch with the Dask scheduler. {again}") from None
            raise

    def _deliver(self, event: tuple[float, Any]) -> None:
        deliver(self._progress, *event[1])

    def _watch(self) -> None:
        with suppress(Exception):  # a scheduler that is lost also fails the tasks, which tells the user
            while True:
                self._poll()
                if self._ended.wait(POLL_SECONDS):
                    return

    def _poll(self) -> None:
        info = self._client.scheduler_info(n_workers=-1)
        workers = info["workers"].values()
        self.threads = sum(each["nthreads"] for each in workers)
        largest = max((each["resources"].get(worker.MEMORY, 0) for each in workers), default=0)
        self._largest_gb = largest or self._largest_gb
        if not workers or 0 < largest < self._needed_gb:
            wanted = f" with {self._needed_gb:.0f} GB of memory" if workers else ""
            self._progress.note(f"waiting: the Dask scheduler at {info['address']} has no worker{wanted}")
