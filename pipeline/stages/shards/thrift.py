"""Thrift's compact protocol, as far as a Parquet footer uses it. pyarrow can read a footer, but not edit one.

A struct is a dictionary from each field's number to its type and value.

>>> encode({1: (I64, -2), 20: (LIST, (BINARY, [b"a"]))}).hex(" ")
'16 03 09 28 18 01 61 00'
"""

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, _, _, STRUCT = range(1, 13)

Struct = dict[int, tuple[int, Any]]

_FIXED_SIZES = {TRUE: 0, FALSE: 0, BYTE: 1, DOUBLE: 8}  # a field's type holds the value of a boolean
_LONG = 15  # a list's header holds lengths below this, and a field's holds steps in number up to it


def decode(data: bytes) -> Struct:
    return _read(io.BytesIO(data), STRUCT)


def encode(struct: Struct) -> bytes:
    return _encode(STRUCT, struct)


def _read(stream: io.BytesIO, kind: int) -> Any:
    if kind in _FIXED_SIZES:
        return stream.read(_FIXED_SIZES[kind])
    if kind in (I16, I32, I64):
        zigzag = _read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == BINARY:
        return stream.read(_read_varint(stream))
    if kind == LIST:
        length, item_kind = divmod(stream.read(1)[0], 16)
        length = _read_varint(stream) if length == _LONG else length
        return item_kind, [_read(stream, item_kind) for _ in range(length)]
    struct, number = {}, 0
    while header := stream.read(1)[0]:
        step, field_kind = divmod(header, 16)
        number = number + step if step else _read(stream, I16)
        struct[number] = field_kind, _read(stream, field_kind)
    return struct


def _encode(kind: int, value: Any) -> bytes:
    if kind in _FIXED_SIZES:
        return value
    if kind in (I16, I32, I64):
        return _varint(value << 1 ^ value >> 63)
    if kind == BINARY:
        return _varint(len(value)) + value
    if kind == LIST:
        item_kind, items = value
        header = bytes([min(len(items), _LONG) << 4 | item_kind])
        header += _varint(len(items)) if len(items) >= _LONG else b""
        return header + b"".join(_encode(item_kind, item) for item in items)
    pieces: list[bytes] = []
    previous = 0
    for number, (field_kind, field) in sorted(value.items()):
        step = number - previous if number - previous <= _LONG else 0
        pieces += bytes([step << 4 | field_kind]), b"" if step else _encode(I16, number)
        pieces.append(_encode(field_kind, field))
        previous = number
    return b"".join(pieces) + b"\0"


def _read_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | _read_varint(stream) << 7


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
