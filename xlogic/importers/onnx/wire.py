"""Counting what a protobuf file holds before it is parsed, since two bytes of it can take hundreds in memory."""

from typing import Any

import numpy as np

from xlogic.arrays import Array, Ints
from xlogic.compiled import compiled

MOST_NESTING = 100  # The parser itself refuses anything deeper.
TEXT, NUMBERS = -1, -2  # The kinds of field that are not messages.


def contents_of(content: bytes, descriptor: Any) -> tuple[int, int]:
    """Upper bounds on the messages and the values in a file, up to any point at which it stops being valid."""
    types = [descriptor]
    for one in types:  # The list grows as it is walked.
        types += {field.message_type for field in one.fields if field.message_type}.difference(types)
    kinds = np.full((len(types), 1 + max(field.number for one in types for field in one.fields)), TEXT)
    for row, one in zip(kinds, types, strict=True):
        for field in one.fields:
            if field.type not in (field.TYPE_STRING, field.TYPE_BYTES):
                row[field.number] = types.index(field.message_type) if field.message_type else NUMBERS
    return _count(np.frombuffer(content, np.uint8), kinds)


@compiled
def _count(content: Array, kinds: Ints) -> tuple[int, int]:
    ends, types = np.full(MOST_NESTING + 2, len(content)), np.zeros(MOST_NESTING + 2, np.int64)
    at = depth = messages = values = groups = 0
    while at < len(content) and depth <= MOST_NESTING:
        if at >= ends[depth]:
            depth -= 1
            continue
        tag, at = _varint(content, at)
        field, wire_type = tag >> 3, tag & 7
        values += 1
        if wire_type == 0:
            at = _varint(content, at)[1]
        elif wire_type == 1 or wire_type == 5:
            at += 8 if wire_type == 1 else 4
        elif wire_type != 2:  # ONNX has no groups, so the parser keeps what is in one as it is.
            groups += 1 if wire_type == 3 else -1
        else:
            length, at = _varint(content, at)
            if not 0 <= length <= len(content) - at:
                break
            kind = kinds[types[depth], field] if 0 <= field < kinds.shape[1] and not groups else TEXT
            if kind >= 0:
                depth, messages = depth + 1, messages + 1
                ends[depth], types[depth] = at + length, kind
            else:
                values += length if kind == NUMBERS else 0
                at += length
    return messages, values


@compiled
def _varint(content: Array, at: int) -> tuple[int, int]:
    """The whole number that starts here, and the place after it."""
    value, shift = np.int64(0), 0
    while at < len(content) and shift < 64:
        value |= (np.int64(content[at]) & 127) << shift
        at, shift = at + 1, shift + 7
        if content[at - 1] < 128:
            break
    return int(value), at
