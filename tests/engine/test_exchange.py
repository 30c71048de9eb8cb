import random

import numpy as np
import pyarrow as pa
import pytest
from engine import toy_stages as toys
from support import make_build, run_stages

from webtext.pipeline.engine import exchange
from webtext.pipeline.engine.stage import Phase
from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError


def send(task):
    for to, channel, rows in task.piece:
        task.send(np.array(to), pa.Table.from_pylist(rows), channel)


def record_received(task):
    for channel in "ab":
        rows = [row for batch in task.receive_batches(channel) for row in batch.to_pylist()]
        task.record(f"{task.index}{channel}", rows)


@pytest.mark.parametrize("seed", range(12))
def test_rows_arrive_unchanged_in_order_of_sender_and_then_as_sent(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(exchange, "MOST_DIRECT_SENDERS", chance.choice([3, 3, 100]))
    monkeypatch.setattr(exchange, "SENDERS_AT_ONCE", chance.choice([2, 1024]))
    monkeypatch.setattr(exchange, "SORTED_BYTES", chance.choice([1, 3, 100]) * exchange.REQUEST_BYTES)
    for name in ("DIRECT_BUFFER_BYTES", "LARGE_BUFFER_BYTES"):
        monkeypatch.setattr(exchange, name, chance.choice([1, 100, 10_000]))
    receivers = chance.randint(1, 12)

    def sending():
        to, kind = chance.choices(range(receivers), k=chance.randint(1, 9)), chance.choice([int, int, str])
        return to, chance.choice("ab"), [{"value": kind(chance.getrandbits(30))} for _ in to]

    pieces = [[sending() for _ in range(chance.randint(0, 4))] for _ in range(chance.randint(4, 20))]
    expected = {f"{receiver}{channel}": [] for receiver in range(receivers) for channel in "ab"}
    for to, channel, rows in (each for piece in pieces for each in piece):
        for receiver, row in zip(to, rows, strict=True):
            expected[f"{receiver}{channel}"].append(row)
    stage = toys.stage(
        Phase(send, over=toys.over(*pieces)), Phase(record_received, over=toys.over(*range(receivers)))
    )
    assert run_stages(make_build(tmp_path), stage).current.facts == expected


def send_to_all(task):
    task.send(np.arange(task.count), pa.table({"number": np.full(task.count, task.index)}))


def all_to_all(count):
    pieces = toys.over(*range(count))
    return toys.stage(Phase(send_to_all, over=pieces), Phase(toys.keep_received, over=pieces))


def test_requests_grow_as_the_pieces_to_the_power_one_and_a_half(tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_DIRECT_SENDERS", 8)
    reads, read_ranges = [], storage.read_ranges
    monkeypatch.setattr(storage, "read_ranges", lambda ranges: reads.extend(ranges) or read_ranges(ranges))
    for count in (16, 64):
        reads.clear()
        assert run_stages(make_build(tmp_path / str(count)), all_to_all(count)).current.kept == count**2
        assert len(reads) == count**1.5 + count


def test_a_sender_that_runs_again_is_sorted_again(tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "MOST_DIRECT_SENDERS", 3)
    (tmp_path / "fail").touch()
    with pytest.raises(InputError):
        run_stages(make_build(tmp_path), all_to_all(9))
    (tmp_path / "fail").unlink()
    for spill in tmp_path.rglob("spill/0-00001-*"):  # a sender's and a sorting task's
        spill.unlink()
    assert run_stages(make_build(tmp_path), all_to_all(9)).current.kept == 81
