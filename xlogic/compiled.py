"""How hot loops are compiled with numba: once, into a cache on disk, and with a word to whoever is waiting."""

import logging
import re
import signal
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, Generic, TypeVar, cast
from weakref import WeakSet

import numpy as np
from numba import njit, types
from numba.core import event
from numba.experimental import structref

from xlogic.clock import CLOCK
from xlogic.part_compiler import PartCompiler

ROOT = Path(__file__).parents[1]
# A long wait is announced when it reaches the module that takes most of it.
SLOW = {"xlogic.solvers.bnb.kernel": "solver", "xlogic.solvers.relu.nodes": "solver for networks"}
# numba makes a float of a variable that is both signed and unsigned, so kernels say which they mean.
signed: Any = np.int64
unsigned: Any = np.uint32
Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")
_OURS: WeakSet[Any] = WeakSet()


def compiled(function: Function) -> Function:
    """Compile a kernel: a function that Python calls."""
    # numba's cache notices edits only to a function's own file. The name is part of its key, and so carries the rest.
    function.__qualname__ += f"_{fingerprint(Path(function.__code__.co_filename)):x}"
    _OURS.add(dispatcher := njit(nogil=True, error_model="numpy")(function))
    with suppress(RuntimeError):  # With no folder to write in, each process compiles for itself.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined(function: Function, always: bool = True) -> Function:
    """Compile a part of a kernel. It must allocate nothing, because it skips reference counting."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(
        Function, njit(error_model="numpy", forceinline=always, pipeline_class=PartCompiler, **options)(function)
    )


def apart(function: Function) -> Function:
    """The same for a large part, which is called and not inlined. Optimising one huge function takes seconds longer."""
    return inlined(function, always=False)


@cache
def fingerprint(path: Path, root: Path = ROOT) -> int:
    """A checksum of all the code that a file's kernels can use: the file, and each of ours that it imports in turn."""
    paths, checksum = [path], 0
    for file in paths:  # The list grows as it is read.
        checksum = zlib.crc32(source := _source(file), checksum)
        modules = re.findall(r"^from (xlogic[\w.]+) import", source.decode(), re.MULTILINE)
        paths += [new for module in modules if (new := root / f"{module.replace('.', '/')}.py") not in paths]
    return checksum


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


class Held(structref.StructRefProxy, Generic[Value]):
    """Many arrays, converted for compiled code once. Converting them for each call would outlast a small search."""

    value: Value  # Only compiled code can read it.


@structref.register
class _HeldType(types.StructRef):
    """numba's type for `Held`."""


structref.define_proxy(Held, _HeldType, ["value"])


def hold(value: Value) -> Held[Value]:
    kind: type = type(value)
    return cast(Held[Value], _holder(kind)(value))


@cache
def _holder(kind: type) -> Callable[[Any], Any]:
    """Each kind has a kernel of its own, since a cache that names a type which is gone cannot be read."""

    def held(value: Any) -> Any:
        return Held(value)

    held.__qualname__ = f"hold_{kind.__name__}_{fingerprint(Path(getfile(kind))):x}"
    return compiled(held)


class _Compilations(event.Listener):
    """Announces our long compilation. During ours, and no one else's, it stops the clock and keeps Ctrl-C working.

    LLVM calls back into Python, where a KeyboardInterrupt would be lost. So the signal is noted, and passed on
    to its own handler when the function that is being compiled is done.
    """

    def __init__(self) -> None:
        self.handlers: list[Any] = []  # Compilations nest, and the first of these is the program's own handler.
        self.pressed, self.unannounced = False, dict(SLOW)
        self.starts: list[float] = []  # Of our compilations that are under way. numba runs one at a time.

    def on_start(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        if dispatcher in _OURS:
            self.starts.append(CLOCK.now())
        if what := self.unannounced.pop(dispatcher.py_func.__module__, None):
            logging.getLogger("xlogic").warning(
                "Compiling xlogic's %s. This happens once, and takes about half a minute.", what
            )
        can_handle = threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT))
        if can_handle and (self.handlers or dispatcher in _OURS):
            self.handlers.append(signal.signal(signal.SIGINT, lambda *_: setattr(self, "pressed", True)))

    def on_end(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] in _OURS:
            CLOCK.stopped += CLOCK.now() - self.starts.pop()
        if threading.current_thread() is threading.main_thread() and self.handlers:
            own = self.handlers[0]
            signal.signal(signal.SIGINT, self.handlers.pop())
            if self.pressed:
                self.pressed = False
                own(signal.SIGINT, None)


event.register("numba:compile", _Compilations())
