"""Beam's portable job service, on loopback. Prints its port.

Beam's version waits for ever on a dead worker. This one runs the job again, as Flink's restart strategy does.
"""

import copy
import queue
import threading

import grpc
from apache_beam.runners.portability import local_job_service
from apache_beam.runners.portability.fn_api_runner import worker_handlers

ATTEMPTS = 3
endings = queue.Queue()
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
            threading.Thread(target=self._attempt, daemon=True).start()
            if (ending := endings.get()) != "a worker died":
                break
            print("restarting", flush=True)
        if isinstance(ending, Exception | str):
            raise RuntimeError(ending)
        return ending

    def _attempt(self):
        try:
            endings.put(super()._invoke_runner())
        except Exception as error:
            endings.put(error)


def on_thread_error(details):
    if "Worker subprocess exited" in str(details.exc_value):
        endings.put("a worker died")


if __name__ == "__main__":
    grpc.server = loopback_server
    worker_handlers.ExternalWorkerHandler.host_from_worker = lambda self: "localhost"
    threading.excepthook = on_thread_error
    print(local_job_service.LocalJobServicer(beam_job_type=RestartingJob).start_grpc_server(), flush=True)
    threading.Event().wait()
