"""Splits a SQL script into statements, as the database's own client would.

A dump holds much that is not SQL: rows after COPY, client commands, and batch separators such as GO. Those are dropped
here, and so are routines, whose bodies do not run when the script does.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

_Ending = Literal["GO", "/", "DELIMITER", ""]


class SqlError(Exception):
    """A statement that cannot be read, with the line on which the trouble starts."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


@dataclass(slots=True)
class Token:
    """One token, or a whole group in parentheses. `text` is without its quotes."""

    kind: Literal["word", "name", "string", "number", "symbol", "group"]
    text: str
    line: int
    inside: list["Token"] = field(default_factory=list)

    @property
    def keyword(self) -> str:
        """What to compare with a keyword or a symbol. Quoted text is never one."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""


@dataclass
class _Batch:
    """Tokens that the client sends together, and what ends them: GO, Oracle's /, a DELIMITER, or nothing."""

    tokens: list[Token]
    ending: _Ending


_MYSQL_MARKS = re.compile(r"^/\*M?!\d|^DELIMITER |\bTABLE (?:IF NOT EXISTS )?`|\) ?ENGINE ?=", re.I | re.M)
_ESCAPED_STRING = r"'(?:[^'\\]|''|\\.)*+'"
_MYSQL_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
_STEP = r"--\s*(?:migrate:|\+goose\s+|\+migrate\s+)"  # How dbmate, goose and sql-migrate mark a migration's steps.
_UNDOING = rf"{_STEP}down\b.*?(?={_STEP}up\b|\Z)"
_MYSQL = {
    "skip": r"--[^\n]*|\#[^\n]*|/\*.*?\*/",
    "escaped": rf"N?{_ESCAPED_STRING}",
    "name": r'`(?:[^`]|``)*+`|"(?:[^"\\]|""|\\.)*+"',
    "word": r"\w+(?:\$+\w+)*",  # A trailing $$ is the usual DELIMITER.
}
_STANDARD = {
    # PostgreSQL and SQL Server let a comment hold another. Oracle does not, so the inner /* may be plain text.
    "skip": r"--[^\n]*|(?<!\S)\#\s[^\n]*|/\*(?:/\*(?:(?!/\*|\*/).)*+\*/|(?!/\*|\*/).)*+\*/|/\*.*?\*/",
    "escaped": rf"E{_ESCAPED_STRING}",
    "string": r"N?'(?:[^']|'')*+'",
    "oracle": r"N?Q'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\[{(<]).*?(?P=mark))'",
    "dollar": r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
    "array": r"(?P<elements>\bARRAY\s*\[)|(?<=[\w)\]\"])\[\d*\]",
    # SQL Server's names have at most 128 characters.
    "name": r'`(?:[^`]|``)*+`|"(?:[^"]|"")*+"|\[(?:[^\]\n]|\]\]){1,128}\]',
    "word": r"(?!N?Q')[\w#@][\w$#@]*",
}
_CLIENT_LINE = re.compile(
    r"[ \t]*(?:(?P<separator>(?:GO(?:[ \t]+\d+)?;?|/)[ \t]*(?:--[^\n]*)?$)|DELIMITER[ \t]+(?P<delimiter>\S+)[^\n]*"
    r"|(?:\\|:setvar\b|(?:REM|REMARK|PROMPT)(?!\S))[^\n]*)",
    re.I | re.M,
)
_END_OF_ROWS = re.compile(r"^\\\.[ \t]*$", re.M)

_ROUTINES = {"PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "PACKAGE", "EVENT", "BODY"}
_BEFORE_ROUTINE = {"OR", "REPLACE", "ALTER", "EDITIONABLE", "NONEDITIONABLE", "TEMP", "TEMPORARY", "TYPE"}
_VERBS = {"CREATE", "INSERT", "UPDATE", "DELETE", "SELECT", "EXEC", "EXECUTE"}
# After one of these, a verb is part of the statement so far, as in GRANT CREATE TABLE or ON DELETE.
_BEFORE_NO_VERB = {"GRANT", "REVOKE", "DENY", "AUDIT", "NOAUDIT", "SHOW", ",", ".", "ON", "FOR", "OR", "ADD", "COLUMN"}
_NOT_A_BLOCK = {"BEGIN": {"TRAN", "TRANSACTION", "DISTRIBUTED"}, "END": {"IF", "LOOP", "WHILE", "REPEAT"}}
_MOST_NESTED_SCRIPTS = 3  # A DO block that executes a string is two deep, and nothing real is deeper.


def statements(text: str, line: int = 1, depth: int = 0) -> Iterator[list[Token]]:
    """The statements that the script runs, including those in DO blocks and in executed string constants."""
    for batch in _batches(text, line):
        for statement in _split(batch):
            yield statement
            if depth < _MOST_NESTED_SCRIPTS and (script := _executed(statement)):
                yield from statements(script.text, script.line, depth + 1)


def keyword_at(tokens: Sequence[Token], place: int) -> str:
    return tokens[place].keyword if 0 <= place < len(tokens) else ""


def _batches(text: str, line: int) -> list[_Batch]:
    """MySQL quotes text differently from all the others, and a script need not say which it is for."""
    likely, other = (_MYSQL, _STANDARD) if _MYSQL_MARKS.search(text) else (_STANDARD, _MYSQL)
    try:
        return _Lexer(text, line, likely).batches()
    except SqlError as error:
        try:
            return _Lexer(text, line, other).batches()
        except SqlError:
            raise error from None


class _Lexer:
    """Reads a script into batches of tokens, under one family's rules for quotes and comments."""

    def __init__(self, text: str, line: int, rules: dict[str, str]) -> None:
        ends = {"unclosed": r"['\"`]|/\*|N?Q'|\$\w*\$(?=\s)" if rules is _STANDARD else r"['\"`]|/\*", "symbol": r"."}
        kinds = {"space": rf"\n|[^\S\n]+|{_UNDOING}", "number": r"\d+(?!\w)", **rules, **ends}
        self.pattern = re.compile("|".join(f"(?P<{kind}>{rule})" for kind, rule in kinds.items()), re.I | re.S)
        self.text, self.line, self.place, self.delimiter = text, line, 0, ";"
        self.done: list[_Batch] = []
        self.tokens: list[Token] = []  # The batch so far, outside all parentheses.
        self.groups: list[Token] = []  # The parentheses that are open.

    def batches(self) -> list[_Batch]:
        text = self.text
        while self.place < len(text):
            starts_line = not self.groups and (self.place == 0 or text[self.place - 1] == "\n")
            if starts_line and (command := _CLIENT_LINE.match(text, self.place)):
                self._obey(command)
            elif self.delimiter != ";" and text.startswith(self.delimiter, self.place):
                self._end_batch("DELIMITER")
                self.place += len(self.delimiter)
            else:
                self._read_token()
        self._end_batch("GO" if any(batch.ending == "GO" for batch in self.done) else "")
        return self.done

    def _obey(self, command: re.Match[str]) -> None:
        if separator := command["separator"]:
            self._end_batch("/" if separator.startswith("/") else "GO")
        elif command["delimiter"]:
            self._end_batch("")
        self.delimiter, self.place = command["delimiter"] or self.delimiter, command.end()

    def _end_batch(self, ending: _Ending) -> None:
        if self.groups:
            raise SqlError(self.groups[0].line, "a parenthesis is never closed")
        self.done.append(_Batch(self.tokens, ending))
        self.tokens = []

    def _read_token(self) -> None:
        found = self.pattern.match(self.text, self.place)
        assert found is not None
        kind, written = str(found.lastgroup), found[0]
        if kind == "unclosed":
            raise SqlError(self.line, f"a {written} is never closed")
        if written in ("\0", "\x1b"):  # A terminal's colour code runs into the next word, and would hide a CREATE.
            raise SqlError(self.line, f"it holds the control character {written!r}; save the script as plain text")
        if kind == "string" and written.endswith("\\'") and self.text[found.end() : found.end() + 1].isalpha():
            raise SqlError(self.line, "a string ends in the middle of a word")  # It is MySQL's 'it\'s'.
        in_array = bool(self.groups) and self.groups[-1].text == "["
        if in_array and written[0] == "[":  # This opens an inner array, and is no name in brackets.
            self.groups.append(Token("group", "[", self.line))
            self.place += 1
            return
        if written == ")" or (in_array and written == "]"):
            if not self.groups:
                raise SqlError(self.line, "a parenthesis is closed but was never opened")
            self.groups.pop()
        elif kind not in ("space", "skip"):
            token = _token(kind, found, self.line)
            (self.groups[-1].inside if self.groups else self.tokens).append(token)
            if token.kind == "group":
                self.groups.append(token)
        self._move_to(found.end())
        if written == ";" and self._rows_follow():
            if not (end := _END_OF_ROWS.search(self.text, self.place)):
                raise SqlError(self.line, "the rows after COPY do not end in \\.; is the file cut short?")
            self._move_to(end.end())

    def _move_to(self, place: int) -> None:
        self.line += self.text.count("\n", self.place, place)
        self.place = place

    def _rows_follow(self) -> bool:
        """Whether the statement that has just ended is COPY ... FROM STDIN."""
        words: list[str] = []
        for place in reversed(range(0 if self.groups else len(self.tokens) - 1)):
            if (word := self.tokens[place].keyword) == ";":
                break
            words.append(word)
        return words[-1:] == ["COPY"] and "STDIN" in words


def _token(kind: str, found: re.Match[str], line: int) -> Token:
    written = found[0]
    quoted = written.partition("'")[2][:-1]
    match kind:
        case "word" | "number":
            return Token("word" if kind == "word" else "number", written, line)
        case "name":
            return Token("name", written[1:-1].replace(written[-1] * 2, written[-1]), line)
        case "string":
            return Token("string", quoted.replace("''", "'"), line)
        case "escaped":
            plain = re.sub(r"\\(.)|'(')", lambda e: e[2] or _MYSQL_ESCAPES.get(e[1], e[1]), quoted, flags=re.S)
            return Token("string", plain, line)
        case "oracle":
            return Token("string", quoted[1:-1], line)
        case "dollar":
            return Token("string", written[len(found["tag"]) : -len(found["tag"])], line)
        case "array":
            return Token("group" if found["elements"] else "symbol", "[", line)
    return Token("group" if written == "(" else "symbol", written, line)


def _split(batch: _Batch) -> Iterator[list[Token]]:
    """SQL Server and Oracle's DBMS_METADATA need no semicolons, so a verb also starts a statement."""
    tokens, place = batch.tokens, 0
    while place < len(tokens):
        if _starts_routine(batch, place):
            place = _end_of_routine(batch, place)
            continue
        start, place = place, place + 1
        if tokens[start].keyword != ";":
            while place < len(tokens) and tokens[place].keyword != ";" and not _starts_statement(tokens, place):
                place += 1
            yield tokens[start:place]


def _starts_statement(tokens: list[Token], place: int) -> bool:
    word, following = tokens[place].keyword, keyword_at(tokens, place + 1)
    is_verb = word in _VERBS or (word in ("ALTER", "DROP") and following in ("TABLE", "TYPE"))
    return is_verb and keyword_at(tokens, place - 1) not in _BEFORE_NO_VERB


def _starts_routine(batch: _Batch, place: int) -> bool:
    """Only in SQL Server does ALTER give a routine a new body."""
    tokens = batch.tokens
    if tokens[place].keyword not in (("CREATE", "ALTER") if batch.ending == "GO" else ("CREATE",)):
        return False
    place += 1
    while keyword_at(tokens, place) in _BEFORE_ROUTINE:
        place += 1
    if keyword_at(tokens, place) == "DEFINER":  # MySQL's DEFINER = user@host takes up to five tokens.
        return any(token.keyword in _ROUTINES for token in tokens[place : place + 6])
    word, before = keyword_at(tokens, place), keyword_at(tokens, place - 1)
    # TYPE BODY is Oracle's routine, but PostgreSQL may call an enum `event`, or `body`.
    return word in _ROUTINES and (before != "TYPE" or (word == "BODY" and keyword_at(tokens, place + 1) != "AS"))


def _end_of_routine(batch: _Batch, start: int) -> int:
    """The end of its batch or, in a script without batches, the first semicolon outside every BEGIN ... END."""
    tokens, depth = batch.tokens, 0
    if batch.ending == "/":  # PL/SQL holds no DDL outside strings, so any that follows is not part of the routine.
        later = range(start + 1, len(tokens))
        is_ddl = (k for k in later if tokens[k].keyword in ("CREATE", "ALTER") and _starts_statement(tokens, k))
        return next(is_ddl, len(tokens))
    if batch.ending:
        return len(tokens)
    for place in range(start, len(tokens)):
        word = tokens[place].keyword
        if word == ";" and depth <= 0:
            return place
        if keyword_at(tokens, place + 1) in _NOT_A_BLOCK.get(word, ()) or keyword_at(tokens, place - 1) == ".":
            continue
        depth += (word == "BEGIN" or (word == "CASE" and tokens[place - 1].keyword != "END")) - (word == "END")
    if depth > 0:
        raise SqlError(tokens[start].line, "this routine has a BEGIN without an END")
    return len(tokens)


def _executed(statement: list[Token]) -> Token | None:
    """The script in DO $$...$$, EXECUTE IMMEDIATE '...', EXEC('...') or EXEC sp_executesql N'...'."""
    verb, rest = statement[0].keyword, statement[1:]
    rest = rest[0].inside if rest and rest[0].kind == "group" else rest
    place = next((k for k, token in enumerate(rest) if token.kind == "string"), None)
    if place is None or verb not in ("DO", "EXEC", "EXECUTE") or keyword_at(rest, place + 1) in ("+", "|"):
        return None
    is_script = verb == "DO" or re.match(r"\s*(CREATE|ALTER)\s", rest[place].text, re.I)
    return rest[place] if is_script else None
