"""Standard output is kept for a command's answer. Whatever libraries print goes to standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from xlogic.descriptors import STDERR, STDOUT, restore_stdout


class Output:
    """A stream whose reader, such as `head`, may leave. Files are still written, and the exit status stays true."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)


@contextmanager
def reserved_stdout(restore: bool) -> Iterator[Output]:
    """The only stream that still leads to standard output.

    The file descriptor is redirected as well as `sys.stdout`, which covers compiled code and worker processes.
    Without `restore` it stays redirected, which also covers what is printed while the process exits.
    """
    stream, errors = sys.stdout, Output(sys.stderr)
    stream.flush()
    with ExitStack() as stack:
        original = os.dup(STDOUT)
        stack.callback(os.close, original)
        if sys.stdout is sys.__stdout__:  # Otherwise the caller has its own stream, which is not redirected.
            stream = stack.enter_context(
                open(original, "w", encoding=stream.encoding, errors=stream.errors, closefd=False)
            )
        os.dup2(STDERR, STDOUT)
        if restore:
            stack.callback(restore_stdout, original)
        with redirect_stdout(errors), redirect_stderr(errors):
            yield Output(stream)


@contextmanager
def each_level_once() -> Iterator[None]:
    """An unknown level is noticed in each file that has it, and again in a query. Only the first warning is shown."""
    log, told = logging.getLogger("xlogic"), set[tuple[str, str]]()

    def is_new(record: logging.LogRecord) -> bool:
        levels: set[tuple[str, str]] = getattr(record, "levels", set())
        is_repeated = bool(levels) and levels <= told
        told.update(levels)
        return not is_repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
