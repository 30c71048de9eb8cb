"""Small stages for testing the engine. They are in a module so that child processes can import them."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from webtext.pipeline.engine.stage import Phase, Stage, once
from webtext.schemas.errors import InputError

NUMBERS = pa.schema([("number", pa.int64())])


def stage(*phases, name="toy", recipe=None, **fields):
    return Stage(name, find=lambda build: recipe, phases=phases, **fields)


def over(*pieces):
    return lambda state: pieces


def log_run(task):
    with open(Path(task.build.output, "runs.log"), "a") as log:
        print(task.piece, file=log)


def send_numbers(task):
    log_run(task)
    numbers = np.arange(task.piece, task.piece + 10)
    task.send(numbers % 3, pa.table({"number": numbers}))


def send_piece(task):
    task.send(0, pa.table({"text": [task.piece]}))
    task.record(str(task.index), task.piece)


def log_start_and_end(task):
    with open(Path(task.build.output, "runs.log"), "a", buffering=1) as log:
        print("start", file=log)
        time.sleep(0.3)
        print("end", file=log)


def report_and_wait(task):
    """Until the test removes the file in which it finds this process's id."""
    task.advance(7, 0.5)
    task.announce("half way")
    (flag := Path(task.build.output, f"waiting-{os.getpid()}")).touch()
    while flag.exists():
        time.sleep(0.05)


def keep_received(task):
    if Path(task.build.output, "fail").exists():
        raise InputError("told to fail")
    task.keep(task.receive(NUMBERS))


def guarded_items(task):
    for item, behaviour in enumerate(task.piece):
        if item in task.failed_items:
            task.record(behaviour, task.failed_items[item])
            continue
        with task.guard(item, 0.3):
            flag = Path(task.build.output, "killed")
            if behaviour == "killed once" and not flag.exists():
                flag.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            if behaviour == "crashes":
                os.kill(os.getpid(), signal.SIGSEGV)
            if behaviour == "hangs":
                sum(range(10**12))
        task.record(behaviour, "done")


def keep_something_new(task):
    """Another result at each attempt, as a page that times out or a user's model may give."""
    task.keep(pa.table({"number": [time.time_ns()]}))


def recurse(task):
    recurse(task)


def die(task):
    os.kill(os.getpid(), signal.SIGKILL)


SHUFFLE = stage(Phase(send_numbers, over=over(20, 0, 10)), Phase(keep_received, over=over(0, 1, 2)))
DYING = stage(Phase(die, over=once))


def tell_process(task):
    task.tally(str(os.getpid()))
