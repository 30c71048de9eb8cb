"""Beam's portable job service, on loopback. Prints its port.

Beam's version waits for ever on a dead worker. This one runs the job again, as Flink's restart strategy does.
"""

import copy
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import grpc
from apache_beam.runners.portability import local_job_service
from apache_beam.runners.portability.fn_api_runner import worker_handlers

ATTEMPTS = 3
sys.setrecursionlimit(20_000)  # it recurses along the graph, as Flink's does, which gets a larger stack too
make_server = grpc.server


def loopback_server(*arguments, **options):
    server = make_server(*arguments, **options)
    add_port = server.add_insecure_port
    server.add_insecure_port = lambda address: add_port(address.replace("[::]", "127.0.0.1"))
    return server


class RestartingJob(local_job_service.BeamJob):
    def _invoke_runner(self):
        graph = self._pipeline_proto
        for _ in range(ATTEMPTS):
            self._pipeline_proto = copy.deepcopy(graph)
            WatchedWorker.attempt = attempt = Future()
            threading.Thread(target=self._try, args=[attempt], daemon=True).start()
            if not isinstance(attempt.exception(), ChildProcessError):
                break
        return attempt.result()

    def _try(self, attempt):
        try:
            attempt.set_result(super()._invoke_runner())
        except Exception as error:
            fail(attempt, error)


class WatchedWorker(local_job_service.SubprocessSdkWorker):
    attempt = None  # the one under way

    def run(self):
        attempt = self.attempt
        try:
            super().run()
        except RuntimeError as error:
            fail(attempt, ChildProcessError(error))


def fail(attempt, error):
    with suppress(InvalidStateError):  # only the first fault counts
        attempt.set_exception(error)


if __name__ == "__main__":
    grpc.server = loopback_server
    worker_handlers.ExternalWorkerHandler.host_from_worker = lambda self: "localhost"
    local_job_service.SubprocessSdkWorker = WatchedWorker
    print(local_job_service.LocalJobServicer(beam_job_type=RestartingJob).start_grpc_server(), flush=True)
    threading.Event().wait()
