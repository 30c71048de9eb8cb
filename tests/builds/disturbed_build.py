"""Runs the `webtext` command with a disturbance: disturbed_build.py WHAT STAGE ARGUMENTS...

It comes when the first task of STAGE reports that it is done, while others are still under way.
"""

import os
import resource
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

from webtext import api, cli
from webtext.pipeline.engine.progress import Progress


def children():
    return [
        int(pid) for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()
    ]


def listening_sockets():
    rows = [
        row.split() for name in ("tcp", "tcp6") for row in Path("/proc/net", name).read_text().splitlines()
    ]
    listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    handles = [handle for pid in ("self", *children()) for handle in Path(f"/proc/{pid}/fd").iterdir()]
    return listening & {os.path.realpath(handle).rpartition("/")[2] for handle in handles}


def fill_disk():
    for pid in (0, *children()):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, 4096))


DISTURBANCES = {
    "nothing": lambda: None,
    "kill-driver": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "kill-workers": lambda: [os.kill(pid, signal.SIGKILL) for pid in children()],
    "ctrl-c": lambda: os.killpg(0, signal.SIGINT),
    "full-disk": fill_disk,
    "second-build": lambda: print("second build exits", cli.main(sys.argv[3:])),
    "look-for-ports": lambda: print("listening:", len(listening_sockets())),
}


class Disturber(Progress):
    stage = None
    done = False

    def phase_started(self, stage, phase, tasks):
        self.stage = stage.name

    def advance(self, task, count, fraction):
        if self.stage == sys.argv[2] and fraction == 1 and not self.done:
            self.done = True
            DISTURBANCES[sys.argv[1]]()


if __name__ == "__main__":
    api.show_progress = lambda **_: nullcontext(Disturber())
    sys.exit(cli.main(sys.argv[3:]))
