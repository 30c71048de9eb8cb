"""A part that is read through its layers equals a table that was changed in memory."""

import random

import numpy as np
import pyarrow as pa
import pytest
from support import make_build, run_stages

from webtext.pipeline.engine import layers
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.records import passed_on
from webtext.pipeline.engine.stage import Phase, Stage


def keep_batches(task):
    for batch in task.piece:
        task.keep(batch)


def change(task):
    part, stays, after = task.piece
    task.keep_part(part, stays, layers.changes(read([part]).filter(stays), after))


@pytest.mark.parametrize("seed", range(15))
def test_against_a_table_in_memory(tmp_path, seed):
    rng = random.Random(seed)
    rows = [{"id": str(n), "text": f"text {n}", "a": n} for n in range(rng.randint(1, 60))]
    table = pa.Table.from_pylist(rows)
    batches = [table.slice(start, 7) for start in range(0, len(rows), 7)]
    stages = [Stage("first", phases=[Phase(keep_batches, over=lambda state: [batches])])]
    for number in range(rng.randint(0, 4)):
        stays = np.array([place == 0 or rng.random() < 0.8 for place in range(len(rows))])
        edited, added, removed = rng.random() < 0.5, rng.choice("abc"), rng.choice("abcdef")
        rows = [
            row | {added: rng.randrange(9)} for row, it_stays in zip(rows, stays, strict=True) if it_stays
        ]
        rows = [row | {"text": row["text"] + "!" * (edited and rng.random() < 0.3)} for row in rows]
        rows = [{name: value for name, value in row.items() if name != removed} for row in rows]
        piece = stays, pa.Table.from_pylist(rows)
        stages.append(
            Stage(f"s{number}", phases=[Phase(change, over=lambda state, own=piece: [(*state.input, *own)])])
        )
    # Rows that a stage neither keeps nor drops are a fault, which is not this test's subject.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("webtext.pipeline.engine.lifecycle._check_verdicts", lambda *_: None)
        [part] = passed_on(run_stages(make_build(tmp_path), *stages).records.values())
    assert (part.rows, read([part]).to_pylist()) == (len(rows), rows)
    for share in (0, 0.1, 1):
        only, names = np.array([rng.random() < share for _ in rows]), rng.sample(list(rows[0]), 2)
        chosen = [
            {name: row[name] for name in names}
            for row, is_chosen in zip(rows, only, strict=True)
            if is_chosen
        ]
        assert pa.concat_tables(part.batches(names, only)).to_pylist() == chosen


def test_a_layer_holds_no_bytes_of_a_text_that_is_unchanged():
    before = pa.table({"text": pa.array(["a secret", "plain"], pa.large_string())})
    [texts] = layers.changes(before, pa.table({"text": pa.array(["a secret", "new"], pa.large_string())}))[
        0
    ].chunks
    assert (texts.to_pylist(), texts.buffers()[2].to_pybytes()) == ([None, "new"], b"new")
