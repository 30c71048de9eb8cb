"""A Flink cluster on loopback, with the settings of deploy/flink/compose.yaml."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request, urlopen

import yaml
from cluster import rig


@contextmanager
def cluster(folder):
    home, port = Path(os.environ["WEBTEXT_FLINK_HOME"]), rig.free_port()
    compose = yaml.safe_load((rig.ROOT / "deploy/flink/compose.yaml").read_text())
    settings = yaml.safe_load(compose["x-flink"]["environment"]["FLINK_PROPERTIES"])
    hosts = "jobmanager.rpc.address jobmanager.bind-host taskmanager.host taskmanager.bind-host rest.address"
    settings |= dict.fromkeys([*hosts.split(), "rest.bind-address"], "127.0.0.1")
    settings |= {"rest.port": port, "jobmanager.rpc.port": rig.free_port(), "io.tmp.dirs": str(folder)}
    settings["env"] = yaml.safe_load((home / "conf/config.yaml").read_text())["env"]  # for Java 17
    settings["env"]["java"]["opts"]["all"] += " -XX:TieredStopAtLevel=1"  # starts in half the time
    settings |= {"heartbeat.timeout": "10 min", "pekko.ask.timeout": "2 min"}  # the machine may be busy
    (folder / "config.yaml").write_text(yaml.safe_dump(settings, width=float("inf")))
    places = dict.fromkeys(("FLINK_CONF_DIR", "FLINK_LOG_DIR", "FLINK_PID_DIR"), str(folder))

    def start(script, *arguments):
        log = stack.enter_context(open(folder / f"{script}.out", "a"))  # noqa: SIM115
        options = {
            "env": os.environ | places | {"HOME": str(folder)},
            "stdout": log,
            "stderr": subprocess.STDOUT,
        }
        return stack.enter_context(rig.running("bash", home / "bin" / script, *arguments, **options))

    def ask(path, method="GET"):
        with urlopen(Request(f"http://127.0.0.1:{port}/v1/{path}", method=method)) as response:
            return json.load(response)

    def is_up():
        assert all(each.poll() is None for each in processes), f"Flink did not start: see {folder}"
        with suppress(OSError):
            return ask("overview")["taskmanagers"] == 2

    with ExitStack() as stack:
        processes = [start(f"{role}manager.sh", "start-foreground") for role in ("job", "task", "task")]
        rig.wait_until(is_up)
        yield SimpleNamespace(master=f"127.0.0.1:{port}", task_managers=processes[1:], ask=ask)
