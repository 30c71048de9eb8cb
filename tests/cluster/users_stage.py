"""A user's script with a stage of its own. Usage: OUTPUT [Dask SCHEDULER | RUNNER OPTION...]"""

import sys

import numpy as np
import pyarrow.compute as pc

import webtext


def hosts_of(documents):
    return np.array([int(url.removeprefix("https://")[0]) for url in documents["url"].to_pylist()], int)


def send_to_host(task):
    for documents in task.batches():
        task.send(hosts_of(documents) % task.partitions, documents)


def keep_longest(task):
    documents = task.receive()
    documents = documents.take(np.argsort(-pc.binary_length(documents["text"]).to_numpy(), kind="stable"))
    hosts = hosts_of(documents)
    for host in np.unique(hosts):
        own = documents.filter(hosts == host)
        ranked = own[:100].append_column("rank", [range(100)])
        task.keep(ranked.append_column("partition", [[task.index] * 100]))
        task.drop(own[100:], "short")


LONGEST = webtext.Stage(
    "longest",
    phases=[send_to_host, keep_longest],
    after="filter",
    gives=["rank", "partition"],
    reasons={"short": "Its host has 100 longer documents"},
)

if __name__ == "__main__":
    output, runner, *rest = sys.argv[1:] if sys.argv[2:] else (sys.argv[1], "DirectRunner")
    options = {"scheduler": rest[0]} if runner == "Dask" else {"beam_options": rest}
    webtext.build(
        output,
        text="in.jsonl",
        preset="as-is",
        settings={"vocab.size": 300},
        stages=[LONGEST],
        runner=runner,
        progress=False,
        **options,
    )
