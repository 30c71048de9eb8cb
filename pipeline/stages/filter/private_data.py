"""Replaces secrets, e-mail addresses and public IP addresses with placeholders."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.private.addresses import IP_ADDRESSES
from webtext.pipeline.stages.filter.private.emails import EMAIL
from webtext.pipeline.stages.filter.private.kind import Kind
from webtext.pipeline.stages.filter.private.secrets import KEY_BLOCK, SECRETS
from webtext.pipeline.stages.filter.private.suspects import suspect_lines

WITHIN_A_LINE = (*SECRETS, EMAIL, *IP_ADDRESSES)
ANY_HINT = "|".join(kind.hint for kind in (KEY_BLOCK, *WITHIN_A_LINE))


def mask(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same strings, masked. Nulls stay null, and an array with nothing to mask is returned as it is.

    >>> mask(pa.array(["Ask jo@uni.edu about 93.184.216.34, not @jo about v1.2.3.4"]))[0].as_py()
    'Ask email@example.com about 192.0.2.1, not @jo about v1.2.3.4'
    """
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    is_suspect = _has_hint(texts)
    if not is_suspect.true_count:
        return texts
    split = pc.split_pattern(_mask_kind(texts.filter(is_suspect), KEY_BLOCK), "\n")
    lines = split.flatten()
    has_hint = _has_hint(lines)
    lines = pc.replace_with_mask(lines, has_hint, reduce(_mask_kind, WITHIN_A_LINE, lines.filter(has_hint)))
    joined = pc.binary_join(pa.ListArray.from_arrays(split.offsets, lines), pa.scalar("\n", texts.type))
    return (
        texts if joined.equals(texts.filter(is_suspect)) else pc.replace_with_mask(texts, is_suspect, joined)
    )


def _has_hint(strings: pa.Array) -> pa.Array:
    lines = suspect_lines(strings)
    has_lines = pc.binary_length(lines).cast(pa.bool_())
    # Compiling the pattern takes longer than all else, for the many fields that have no such line.
    return pc.match_substring_regex(lines, ANY_HINT) if has_lines.true_count else has_lines


def _mask_kind(strings: pa.Array, kind: Kind) -> pa.Array:
    """Only the strings that match the hint are converted to Python and searched."""
    has_hint = pc.match_substring_regex(strings, kind.hint)
    if not has_hint.true_count:
        return strings
    masked = [kind.replace(string) for string in strings.filter(has_hint).to_pylist()]
    return pc.replace_with_mask(strings, has_hint, pa.array(masked, strings.type))
