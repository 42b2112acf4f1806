"""Passwords are taken out of a database's URL at once, and kept only here, so that no object can show or save one."""

import re
from secrets import token_hex
from urllib.parse import unquote, unquote_plus

Secrets = dict[str, str]  # By the name of the driver's option, such as "password".

KEYRING: dict[str, Secrets] = {}  # A pickle holds only the token, which means nothing in another process.
_IN_QUERY = re.compile(r"(?<=[?&])(\w*(?:password|secret))=([^&]*)&?", re.IGNORECASE)
# People leave @, / and # unescaped in a password, so it runs to the last @.
_AFTER_USER = re.compile(r"([^:]+://[^:/]*):(.*)@(.*)", re.DOTALL)
_IN_URL = re.compile(r"(\w\w:/{1,2}[^:/\s]*):\S*@")  # A Path has made one slash of the two.
_IN_OPTIONS = re.compile(r"(\b(?:ssl)?password=)(?!=)('[^']*'|[^\s&;]+)", re.IGNORECASE)


def without_secrets(url: str) -> tuple[str, str]:
    """The URL without its passwords, and the token under which the keyring has those."""
    secrets = {name.lower(): unquote_plus(value) for name, value in _IN_QUERY.findall(url)}
    url = _IN_QUERY.sub("", url).rstrip("?&")
    if found := _AFTER_USER.fullmatch(url):
        secrets["password"], url = unquote(found[2]), f"{found[1]}@{found[3]}"
    KEYRING[token := token_hex(8)] = secrets
    return url, token


def redacted(message: str) -> str:
    """A message with stars for whatever looks like a password, as when a URL was given in place of a file."""
    return _IN_URL.sub(r"\1:***@", _IN_OPTIONS.sub(r"\1***", message))
