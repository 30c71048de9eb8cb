"""Masks a column of any type: its strings, the keys of its objects and maps, and its credentials."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import url_secrets
from webtext.pipeline.stages.filter.private import json_text
from webtext.pipeline.stages.filter.private.credentials import (
    HEADER_LINE,
    NAME_HINT,
    NAME_MEMBERS,
    VALUE_MEMBERS,
    is_credential,
    names_credential,
)
from webtext.pipeline.stages.filter.private.secrets import REDACTED
from webtext.pipeline.stages.filter.private_data import ANY_HINT, mask
from webtext.schemas.column_types import is_list

LINK = r"^\s*(?i:https?://|www\.|/)\S+\s*$"
LIKE_JSON = r"^\s*[\[{]"
JSON_HINT = rf"{ANY_HINT}|{url_secrets.HINT}|{NAME_HINT}|\\[u/]"  # an escape may hide any of the others
DEEPEST_JSON = 8  # JSON text in a string in JSON text, and so on. Any deeper is masked as plain text

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
_LIST_TYPES = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}


class FieldMasker:
    """Each method returns the very array that it was given if nothing changes.

    `credential` is the name of the nearest field around the values that is named like a credential.
    """

    def __init__(self) -> None:
        self.redacted: set[str] = set()  # the names under which a value was redacted
        self._json_depth = 0

    def mask_column(self, name: str, values: pa.Array) -> pa.Array:
        return self._any(values, name if names_credential(name) else None)

    def _any(self, values: pa.Array, credential: str | None) -> pa.Array:
        kind = values.type
        if values.null_count == len(values) or not _holds_text(kind):
            return values
        if kind in (pa.string(), pa.large_string()):
            return self._strings(values, credential)
        if pa.types.is_struct(kind):
            return self._struct(values, credential)
        if isinstance(kind, pa.BaseExtensionType):
            storage = values.storage
            new = (self._json if isinstance(kind, pa.JsonType) else self._any)(storage, credential)
            return values if new is storage else kind.wrap_array(new) if new.type == storage.type else new
        if pa.types.is_dictionary(kind):
            words = values.dictionary
            new = self._any(words, credential)
            return values if new is words else pc.dictionary_encode(new.take(values.indices)).cast(kind)
        return self._lists(values, credential) if kind.num_fields else self._bytes(values, credential)

    def _strings(self, values: pa.Array, credential: str | None) -> pa.Array:
        """As the text is masked. A link is also masked as the `url` column is, which hides more."""
        new = values
        if credential:
            new = pa.array([self._redact(value, credential) for value in values.to_pylist()], values.type)
        for pattern, change in (
            (LINK, url_secrets.mask_secrets),
            (HEADER_LINE, self._header_lines),
            (LIKE_JSON, partial(self._json, credential=credential)),
        ):
            if (chosen := pc.match_substring_regex(new, pattern).fill_null(False)).true_count:
                new = pc.replace_with_mask(new, chosen, change(new.filter(chosen)))
        new = mask(new)
        return values if new is values or new.equals(values) else new

    def _header_lines(self, values: pa.Array) -> pa.Array:
        self.redacted.add("HTTP headers")
        return pc.replace_substring_regex(values, HEADER_LINE, rf"\1\2{REDACTED}")

    def _redact(self, value: str | None, credential: str | None) -> str | None:
        if not (value and credential and is_credential(credential, value)):
            return value
        self.redacted.add(credential)
        return REDACTED

    def _bytes(self, values: pa.Array, credential: str | None) -> pa.Array:
        """Masks those that are UTF-8 text. Values of a fixed size lose that type if one changes."""
        given = values.cast(pa.large_binary()).to_pylist()
        texts = pa.array([_as_text(value, credential) for value in given], pa.large_string())
        if (new := self._strings(texts, credential)) is texts:
            return values
        is_changed = pc.not_equal(new, texts).fill_null(False)
        merged = pc.if_else(is_changed, new.cast(pa.large_binary()), values.cast(pa.large_binary()))
        return merged.cast(pa.binary() if pa.types.is_fixed_size_binary(values.type) else values.type)

    def _json(self, texts: pa.Array, credential: str | None) -> pa.Array:
        """Masks each string inside on its own, and so the result is JSON still."""
        is_suspect = pc.match_substring_regex(texts, "" if credential else JSON_HINT).fill_null(False)
        suspects = texts.filter(is_suspect).to_pylist()
        by_text = [list(json_text.strings_in(text, credential)) for text in suspects]
        values = [self._redact(each.value, each.credential) for strings in by_text for each in strings]
        self._json_depth += 1
        inner = pa.array(values, pa.large_string())
        masked = iter(
            (self._any(inner, None) if self._json_depth < DEEPEST_JSON else mask(inner)).to_pylist()
        )
        self._json_depth -= 1
        new = [
            _rewritten(text, [(each, next(masked)) for each in strings])
            for text, strings in zip(suspects, by_text, strict=True)
        ]
        return (
            texts if new == suspects else pc.replace_with_mask(texts, is_suspect, pa.array(new, texts.type))
        )

    def _struct(self, values: pa.StructArray, credential: str | None) -> pa.Array:
        names = [field.name for field in values.type]
        members = list(map(values.field, range(len(names))))
        labels = [each for name, each in zip(names, members, strict=True) if _is_label(name, each)]
        new = [
            self._labelled(member, labels, credential)
            if labels and name.lower() in VALUE_MEMBERS
            else self._any(member, name if names_credential(name) else credential)
            for name, member in zip(names, members, strict=True)
        ]
        new_names = masked_keys(names)
        if new_names == names and all(one is other for one, other in zip(new, members, strict=True)):
            return values
        fields = [
            field.with_name(name).with_type(member.type)
            for field, name, member in zip(values.type, new_names, new, strict=True)
        ]
        return pa.StructArray.from_arrays(new, fields=fields, mask=values.is_null())

    def _labelled(self, values: pa.Array, labels: Sequence[pa.Array], credential: str | None) -> pa.Array:
        """Values that each have a name of their own in one of `labels`, as those of a map do."""
        rows_under = defaultdict(list)
        for row, own in enumerate(zip(*(each.to_pylist() for each in labels), strict=True)):
            names = (_as_text(label, None) if isinstance(label, bytes) else label for label in own)
            under = next((name for name in names if name and names_credential(name)), credential)
            rows_under[under].append(row)
        if len(rows_under) == 1:
            return self._any(values, *rows_under)
        parts = [pa.table({"": self._any(values.take(rows), name)}) for name, rows in rows_under.items()]
        order = np.argsort(np.concatenate(list(rows_under.values())))
        new = pa.concat_tables(parts, promote_options="permissive")[0].combine_chunks().take(order)
        return values if new.equals(values) else new

    def _lists(self, values: pa.Array, credential: str | None, *, in_list: bool = False) -> pa.Array:
        """Lists of any kind, and maps. Two strings are a name and its value only in a list of lists."""
        whole, kind = pa.concat_arrays([values]), values.type  # without the items of rows outside a slice
        items = whole.values
        if pa.types.is_map(kind):
            keys, members = items.flatten()
            new_keys = _distinct_in_each_map(keys, self._any(keys, None), whole.offsets.to_numpy())
            labels = keys if keys.type in _STRINGS + _BINARIES else pa.nulls(len(keys))
            new_members = self._labelled(members, [labels], credential)
            if new_keys is keys and new_members is members:
                return values
            kind = pa.map_(
                kind.key_field.with_type(new_keys.type), kind.item_field.with_type(new_members.type)
            )
            return pa.MapArray.from_arrays(whole.offsets, new_keys, new_members, kind, mask=whole.is_null())
        if in_list and (names := _names_in_pairs(whole)) is not None:
            new = self._labelled(items, [names], credential)
        elif is_list(items.type) and _holds_text(items.type) and items.null_count < len(items):
            new = self._lists(items, credential, in_list=True)
        else:
            new = self._any(items, credential)
        if new is items:
            return values
        field = kind.value_field.with_type(new.type)
        is_fixed = pa.types.is_fixed_size_list(kind)
        new_kind = pa.list_(field, kind.list_size) if is_fixed else _LIST_TYPES[type(kind)](field)
        return pa.Array.from_buffers(
            new_kind, len(whole), whole.buffers()[: kind.num_buffers], children=[new]
        )


def masked_keys(keys: Sequence[str]) -> list[str]:
    """The keys of one object, masked and still distinct.

    >>> masked_keys(["jo@firm.com", "email@example.com", "al@firm.com"])
    ['email@example.com (2)', 'email@example.com', 'email@example.com (3)']
    """
    return _distinct(keys, FieldMasker().mask_column("", pa.array(keys, pa.string())).to_pylist())


def _distinct(keys: Sequence[Any], masked: Sequence[Any]) -> list[Any]:
    """Numbers the keys that masking made equal. A hash in place of the number could be guessed back."""
    taken = {key for key, new in zip(keys, masked, strict=True) if key == new}
    uses: Counter[Any] = Counter()
    distinct = []
    for key, base in zip(keys, masked, strict=True):
        new = base
        while key != base and new in taken:
            uses[base] += 1
            number = f" ({uses[base] + 1})"
            new = base + (number.encode() if isinstance(base, bytes) else number)
        taken.add(new)
        distinct.append(new)
    return distinct


def _distinct_in_each_map(keys: pa.Array, masked: pa.Array, offsets: np.ndarray) -> pa.Array:
    if masked is keys or masked.type not in _STRINGS + _BINARIES:
        return masked
    old, new = keys.to_pylist(), masked.to_pylist()
    maps = map(slice, offsets[:-1], offsets[1:])
    return pa.array([key for each in maps for key in _distinct(old[each], new[each])], masked.type)


def _rewritten(text: str, masked: list[tuple[json_text.String, str]]) -> str:
    """JSON text, given the masked value of each string in it."""
    objects = defaultdict(list)
    for place, (string, _) in enumerate(masked):
        if string.key_of is not None:
            objects[string.key_of].append(place)
    for places in objects.values():
        keys = _distinct([masked[place][0].value for place in places], [masked[place][1] for place in places])
        for place, key in zip(places, keys, strict=True):
            masked[place] = masked[place][0], key
    return json_text.replaced(text, (pair for pair in masked if pair[0].value != pair[1]))


def _names_in_pairs(lists: pa.Array) -> pa.Array | None:
    """For each item that is the second of two strings, the first. None if there is no such pair."""
    is_pair = np.asarray(pc.list_value_length(lists).fill_null(0)) == 2
    if not is_pair.any() or lists.values.type not in _STRINGS[:2] + _BINARIES[:2]:
        return None
    is_fixed = pa.types.is_fixed_size_list(lists.type)
    firsts = (2 * np.arange(len(lists)) if is_fixed else lists.offsets.to_numpy()[:-1])[is_pair]
    indices = np.full(len(lists.values), -1)
    indices[firsts + 1] = firsts
    return lists.values.take(pa.array(indices, mask=indices < 0))


def _is_label(name: str, member: pa.Array) -> bool:
    """Whether a struct's member gives the name of its member "value"."""
    return name.lower() in NAME_MEMBERS and member.type in _STRINGS


def _holds_text(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _holds_text(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _holds_text(kind.value_type)
    if kind.num_fields:
        return pa.types.is_struct(kind) or _holds_text(kind.field(0).type)
    return kind in _STRINGS + _BINARIES or pa.types.is_fixed_size_binary(kind)


def _as_text(value: bytes | None, credential: str | None) -> str | None:
    """None for bytes that are not UTF-8, unless they may be a credential."""
    with suppress(UnicodeDecodeError):
        return None if value is None else value.decode(errors="replace" if credential else "strict")
    return None
