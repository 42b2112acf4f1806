"""How hot loops are compiled: once, onto disk, and with a word to whoever is waiting."""

import logging
import signal
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.core import event
from numba.experimental import structref

SLOW = "xlogic.engines.search.sweep"  # Most of the wait is for this module.
# numba makes a float of a variable that is both signed and unsigned, so kernels say which they mean.
signed: Any = np.int64
unsigned: Any = np.uint32
Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")


def compiled(function: Function) -> Function:
    """A function that Python calls."""
    # numba's cache notices edits only to a function's own file, not to the steps beside it.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent):x}"
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no folder to write in, each process compiles for itself.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """A step of a compiled function. It allocates nothing, so it can skip reference counting."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, njit(error_model="numpy", forceinline=True, **options)(function))


@cache
def _fingerprint(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"@step" in source))


class Held(structref.StructRefProxy, Generic[Value]):
    """Many arrays, converted for compiled code once. Passing them afresh would outlast a small search."""

    value: Value  # Only compiled code can read it.


@structref.register
class _HeldType(types.StructRef):
    pass


structref.define_proxy(Held, _HeldType, ["value"])


@compiled
def hold(value: Value) -> Held[Value]:
    return Held(value)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__ == SLOW:
            self.announced = True
            logging.getLogger("xlogic").warning("Compiling xlogic's solver. This happens once: about 30 s.")

    def on_end(self, compilation: event.Event) -> None:
        pass


class _Interrupter(event.Listener):
    """LLVM calls back into Python, where a KeyboardInterrupt is lost. So Ctrl-C waits for the end of a function."""

    def __init__(self) -> None:
        self.handlers: list[Any] = []  # Compilations nest.
        self.pressed = False

    def on_start(self, compilation: event.Event) -> None:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self.handlers.append(signal.signal(signal.SIGINT, lambda *_: setattr(self, "pressed", True)))

    def on_end(self, compilation: event.Event) -> None:
        if threading.current_thread() is threading.main_thread() and self.handlers:
            own = self.handlers[0]
            signal.signal(signal.SIGINT, self.handlers.pop())
            if self.pressed:
                self.pressed = False
                own(signal.SIGINT, None)


event.register("numba:compile", _Announcer())
event.register("numba:compile", _Interrupter())
