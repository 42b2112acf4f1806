"""Check that a UBJSON document is whole, since XGBoost reads past the end of one that is not and crashes."""

_SIZES = {b"Z": 0, b"T": 0, b"F": 0, b"C": 1, b"i": 1, b"U": 1, b"I": 2, b"l": 4, b"L": 8, b"d": 4, b"D": 8}


def check_whole(content: bytes) -> None:
    """Raise ValueError unless every value ends within the content."""
    _Walker(content).skip_value()


class _Walker:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = 0

    def skip_value(self) -> None:
        marker = self._take(1)
        if marker == b"{":
            while not self._accept(b"}"):
                self._take(self._length())
                self.skip_value()
        elif marker == b"[":
            self._skip_array()
        else:
            self._take(self._length() if marker == b"S" else self._size(marker))

    def _skip_array(self) -> None:
        item_size = self._size(self._take(1)) if self._accept(b"$") else None
        if not self._accept(b"#"):
            while not self._accept(b"]"):
                self.skip_value()
        elif item_size is None:
            for _ in range(self._length()):
                self.skip_value()
        else:
            self._take(item_size * self._length())

    def _length(self) -> int:
        return int.from_bytes(self._take(self._size(self._take(1))))

    def _size(self, marker: bytes) -> int:
        if marker not in _SIZES:
            raise ValueError(f"byte {self._at} starts no value")
        return _SIZES[marker]

    def _accept(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._at)
        self._at += found
        return found

    def _take(self, count: int) -> bytes:
        self._at += count
        if self._at > len(self._content):
            raise ValueError("its end is missing")
        return self._content[self._at - count : self._at]
