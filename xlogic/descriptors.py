"""The process's standard output, to which compiled libraries print behind Python's back."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile
from threading import Lock

STDOUT, STDERR = 1, 2
_C = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_DIVERTING = Lock()


def restore_stdout(original: int) -> None:
    """C buffers its output, which would otherwise come out after the descriptor is back."""
    _C.fflush(None)
    os.dup2(original, STDOUT)


@contextmanager
def without_lines(start: bytes) -> Iterator[None]:
    """Drop the lines that begin like this. Whatever else is printed meanwhile, as by other threads, follows after."""
    with _DIVERTING, ExitStack() as stack:
        with suppress(OSError):  # There may be no standard output, or nowhere to write.
            stack.callback(os.close, original := os.dup(STDOUT))
            caught = stack.enter_context(TemporaryFile())

            @stack.callback
            def pass_on() -> None:
                restore_stdout(original)
                caught.seek(0)
                if others := b"".join(line for line in caught if not line.startswith(start)):
                    os.write(STDOUT, others)

            os.dup2(caught.fileno(), STDOUT)
        yield
