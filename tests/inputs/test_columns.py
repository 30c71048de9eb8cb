import io
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext.schemas import columns


def table_of(values):
    field, array = (
        columns.from_array("x", values) if isinstance(values, pa.Array) else columns.from_values("x", values)
    )
    return pa.Table.from_arrays([array], schema=pa.schema([field]))


def joined(*batches):
    """As published."""
    table = columns.concat(list(map(table_of, batches)))
    pq.write_table(columns.widen(table, columns.storable(table.schema)), file := io.BytesIO())
    return pq.read_table(file)["x"].to_pylist()


def test_strings_stay_as_they_are_beside_other_values():
    assert (
        joined(["bad", 7, '"q"', None]) == joined(["bad"], [7], ['"q"'], [None]) == ["bad", "7", '"q"', None]
    )
    assert joined([{"label": "bad"}], [{"label": 7}]) == [{"label": "bad"}, {"label": "7"}]
    assert joined([{"n": "7"}], [{"n": 7}], ["bad"]) == ['{"n":"7"}', '{"n":7}', "bad"]


def times(unit, *values, zone=None):
    return pa.array(values, pa.timestamp(unit, zone))


BIG, ID = 2**64 - 5, 1234567890123456789
FAR, NEAR = datetime(9999, 12, 31), datetime(2020, 1, 2)
PAIRS = {
    "unsigned": (pa.array([BIG], pa.uint64()), pa.array([-5]), [BIG, -5]),
    "small unsigned": (pa.array([7], pa.uint64()), pa.array([-5], pa.int8()), [7, -5]),
    "id and float": (pa.array([ID]), pa.array([0.5]), [str(ID), "0.5"]),
    "narrow float": (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32()), [2**24 + 1, 0.5]),
    "decimals": (pa.array([Decimal("1234.5")]), pa.array([Decimal("0.125")]), [1234.5, 0.125]),
    "id and decimal": (pa.array([ID]), pa.array([Decimal("0.5")]), [ID, 0.5]),
    "long decimals": (pa.array([Decimal(10**37)]), pa.array([Decimal("0.050")]), [str(10**37), "0.05"]),
    "decimal and float": (pa.array([Decimal(f"{ID}.1")]), pa.array([float("inf")]), [f"{ID}.1", "inf"]),
    "units": (times("s", FAR), times("us", NEAR), [FAR, NEAR]),
    "nanoseconds": (
        times("ms", FAR),
        times("ns", 10),
        ["9999-12-31T00:00:00", "1970-01-01T00:00:00.00000001"],
    ),
    "zones": (times("s", NEAR, zone="+02:00"), times("ms", NEAR, zone="UTC"), [NEAR.replace(tzinfo=UTC)] * 2),
    "no zone": (
        times("s", NEAR, zone="+02:00"),
        times("s", NEAR),
        ["2020-01-02T00:00:00Z", "2020-01-02T00:00:00"],
    ),
    "durations": (
        pa.array([timedelta(days=10**6)]),
        pa.array([5], pa.duration("ns")),
        ["86400000000", "0.000000005"],
    ),
    "truth": (pa.array([True]), pa.array([1.0]), ["true", "1"]),
}
NESTINGS = {
    "plain": (lambda array: array, lambda value: value),
    "struct": (lambda array: pa.StructArray.from_arrays([array], ["a"]), lambda value: {"a": value}),
    "list": (lambda array: pa.ListArray.from_arrays([0, 0, 1], array)[1:], lambda value: [value]),
    "vector": (lambda array: pa.FixedSizeListArray.from_arrays(array, 1), lambda value: [value]),
    "map": (lambda array: pa.MapArray.from_arrays([0, 1], ["k"], array), lambda value: [("k", value)]),
}


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize("pair", PAIRS)
def test_no_value_changes_when_types_differ(pair, nesting):
    (one, other, expected), (nest, nest_value) = PAIRS[pair], NESTINGS[nesting]
    one, other, expected, text = nest(one), nest(other), list(map(nest_value, expected)), pa.array(["a"])
    assert joined(one, other) == expected == joined(other, one)[::-1]
    in_two_steps = columns.concat([columns.concat([table_of(one), table_of(other)]), table_of(text)])
    assert in_two_steps["x"].to_pylist() == joined(one, other, text)


def random_value(generator, shape):
    if generator.random() < 0.1:
        return generator.choice([None, None, None, None, "bad", [], {}])
    if shape.startswith("["):
        return [random_value(generator, shape[1:]) for _ in range(generator.randrange(3))]
    if shape.startswith("{"):
        return {key: random_value(generator, shape[1:]) for key in generator.sample("abc", 2)}
    return generator.choice([1, 2, 2.0, 0.5, 1e300, ID, BIG, True, "bad", "5", ""][: int(shape)])


def in_random_groups(generator, values):
    if len(values) < 2 or generator.random() < 0.2:
        return table_of(values)
    cut = generator.randrange(1, len(values))
    return columns.concat([in_random_groups(generator, some) for some in (values[:cut], values[cut:])])


def test_no_grouping_of_rows_changes_the_result():
    generator = random.Random(0)
    for _ in range(1000):
        shape = "".join(generator.choices("[{", k=generator.randrange(3))) + str(generator.randint(2, 11))
        values = [random_value(generator, shape) for _ in range(generator.randint(2, 6))]
        assert in_random_groups(generator, values).equals(table_of(values), check_metadata=True), values


def test_a_value_of_any_depth_is_json_text():
    text = '{"a":[' * 250 + "1" + "]}" * 250
    assert joined([json.loads(text)], [{"a": []}]) == [text, '{"a":[]}']
