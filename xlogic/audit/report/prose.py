"""The text of results in words, for a reader who does not program. Users' own names and values stay as they are."""

import json
import re
from collections.abc import Iterable

WORDS = {
    "->": "→",
    "<=": "≤",
    ">=": "≥",
    "==": "is",
    "!=": "is not",
    "is None": "is missing",
    "is not None": "is not missing",
    "*": "\N{MULTIPLICATION SIGN}",
}
NOTATION = (
    rf"(?P<sign>(?<= )(?:{'|'.join(map(re.escape, WORDS))})(?=[ ).,;]|$))"
    r'|(?P<text>"(?:\\["\\/bfnrt]|\\u[0-9a-f]{4}|[^"\\\x00-\x1f])*")'
    r"|`(?P<name>(?:[^`]|``)+)`"
    r'|(?P<among>(?<= )(?:not )?in (?=\([-"\d]))'
    r"|(?P<data>\bthe data\b)"
    r"|(?P<brace>[{}])|,(?=\))"
)


class Prose:
    """Unless the audited rows are the reference data, "the data" is spelt out, so that it cannot pass for them."""

    def __init__(self, own_words: Iterable[str], is_reference: bool) -> None:
        kept = sorted({word for word in own_words if re.search(NOTATION, f" {word} ")}, key=len, reverse=True)
        self._pattern = re.compile(f"(?P<own>{'|'.join(map(re.escape, kept)) or '(?!)'})|{NOTATION}")
        self._data = "the data" if is_reference else "the reference data"

    def __call__(self, line: str) -> str:
        return self._pattern.sub(self._in_words, line.strip())

    def _in_words(self, found: re.Match[str]) -> str:
        match found.lastgroup:
            case "own":
                return found[0]
            case "sign":
                return WORDS[found[0]]
            case "text":
                return f"“{json.loads(found[0])}”"
            case "name":
                return found["name"].replace("``", "`")
            case "among":
                return "is none of " if found[0].startswith("not") else "is one of "
            case "brace":
                return "“" if found[0] == "{" else "”"
            case "data":
                return self._data
        return ""
