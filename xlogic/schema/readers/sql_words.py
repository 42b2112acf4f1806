"""Reading a SQL statement from left to right."""

from itertools import groupby
from typing import NamedTuple

from xlogic.schema.readers.sql_script import SqlError, Token, keyword_at


class Name(NamedTuple):
    """A table's or a type's name. `schema` is empty if the script does not give one."""

    schema: str
    own: str


class Words:
    """A cursor over the tokens of one statement or clause."""

    def __init__(self, tokens: list[Token], line: int) -> None:
        self.tokens, self.place, self.line = tokens, 0, tokens[0].line if tokens else line

    def __bool__(self) -> bool:
        return self.place < len(self.tokens)

    def peek(self, ahead: int = 0) -> str:
        return keyword_at(self.tokens, self.place + ahead)

    def at_group(self, ahead: int = 0) -> bool:
        return self.place + ahead < len(self.tokens) and self.tokens[self.place + ahead].kind == "group"

    def takes(self, phrase: str) -> bool:
        """Move past these keywords, if they come next."""
        words = phrase.split()
        if found := all(self.peek(ahead) == word for ahead, word in enumerate(words)):
            self.place += len(words)
        return found

    def skip(self, words: set[str]) -> set[str]:
        start = self.place
        while self.peek() in words:
            self.place += 1
        return {token.keyword for token in self.tokens[start : self.place]}

    def next(self) -> Token:
        if not self:
            raise SqlError(self.line, "it ends too soon")
        self.place += 1
        return self.tokens[self.place - 1]

    def identifier(self) -> Token:
        if (token := self.next()).kind in ("group", "symbol") or not token.text:
            raise SqlError(token.line, f"expected a name, found {token.text!r}")
        return token

    def name(self) -> Name:
        parts = ["", self.identifier().text]
        while self.takes("."):
            parts.append("" if self.peek() == "." else self.identifier().text)
        return Name(*parts[-2:])

    def group(self) -> list["Words"] | None:
        """The items of a list in parentheses, if one comes next."""
        return Words(self.next().inside, self.line).items() if self.at_group() else None

    def rest(self) -> list[Token]:
        return self.tokens[self.place :]

    def items(self) -> list["Words"]:
        """The rest, split at commas."""
        runs = groupby(self.rest(), lambda token: token.keyword == ",")
        return [Words(list(run), self.line) for is_comma, run in runs if not is_comma]


def keywords(tokens: list[Token]) -> set[str]:
    return {token.keyword for token in tokens}
