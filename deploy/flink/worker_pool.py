"""Starts Beam's Python workers for the task manager that shares this container's network.

Beam's own `--worker_pool` listens on every interface, and runs the code of whoever connects.
"""

import os
import signal
import sys

from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

BOOT = "/opt/apache/beam/boot"

if __name__ == "__main__":
    address, server = BeamFnExternalWorkerPoolServicer.start(
        host="localhost",
        port=int(sys.argv[1]),
        use_process=True,
        container_executable=BOOT if os.path.exists(BOOT) else None,
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that Beam stops the workers
    print(address, flush=True)
    server.wait_for_termination()
