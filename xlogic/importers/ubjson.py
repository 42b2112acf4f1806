"""A reader for the UBJSON that XGBoost writes, with typed arrays as numpy arrays."""

from typing import Any

import numpy as np

_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_CODES = {b"C": "u1", b"i": "i1", b"U": "u1", b"I": "i2", b"l": "i4", b"L": "i8", b"d": "f4", b"D": "f8"}
_TYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}


def loads(content: bytes) -> Any:
    """Raises ValueError unless every value ends within the content."""
    return _Reader(content).value()


class _Reader:
    """A cursor in the bytes of a UBJSON document."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker == b"{":
            members = {}
            while not self._accept(b"}"):
                key = self._text()
                members[key] = self.value()
            return members
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self._numbers(self._type(marker), 1).item()

    def _array(self) -> Any:
        dtype = self._type(self._take(1)) if self._accept(b"$") else None
        if self._accept(b"#"):
            count = self._length()
            return [self.value() for _ in range(count)] if dtype is None else self._numbers(dtype, count)
        items = []
        while not self._accept(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self._length()).decode(errors="replace")

    def _numbers(self, dtype: np.dtype, count: int) -> Any:
        return np.frombuffer(self._take(dtype.itemsize * count), dtype)

    def _length(self) -> int:
        return int.from_bytes(self._take(self._type(self._take(1)).itemsize))

    def _type(self, marker: bytes) -> np.dtype:
        if marker not in _TYPES:
            raise ValueError(f"byte {self._at} starts no value")
        return _TYPES[marker]

    def _accept(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._at)
        self._at += found
        return found

    def _take(self, count: int) -> bytes:
        self._at += count
        if self._at > len(self._content):
            raise ValueError("its end is missing")
        return self._content[self._at - count : self._at]
