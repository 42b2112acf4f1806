"""The one registry of importers, for xlogic's own and for plugins alike.

A class is entered as "library.Class", so that naming it imports nothing. A library's importers are loaded when an
object of that library is first met: xlogic's own from `MODULES`, and others from installed entry points.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from typing import Any, Literal, NamedTuple, TypeVar

from xlogic.errors import ModelError

# For each library, the modules under xlogic.importers that register its classes.
MODULES = {
    "catboost": ("catboost",),
    **{library: (library,) for library in ("category_encoders", "feature_engine", "flaml", "imblearn", "interpret")},
    **{library: (library,) for library in ("optbinning", "skrub", "statsmodels")},
    "lightgbm": ("lightgbm",),
    **dict.fromkeys(("onnx", "onnxruntime"), ("onnx.model",)),
    "sklearn": (
        *(
            "sklearn_bayes",
            "sklearn_boosting",
            "sklearn_ensembles",
            "sklearn_linear",
            "sklearn_networks",
            "sklearn_trees",
            "sklearn_wrappers",
        ),
        *("steps.affine", "steps.curves", "steps.discrete", "steps.missing", "steps.polynomial", "steps.structure"),
    ),
    "xgboost": ("xgboost",),
    "xlogic": (
        "dmn",
        "pmml.spec",
    ),
}
ENTRY_POINTS = "xlogic.plugins"

Role = Literal["model", "step", "wrapper"]
Reader = TypeVar("Reader", bound=Callable[..., Any])


class Importer(NamedTuple):
    """The function that reads the objects of one class, and the options that it was registered with."""

    read: Callable[..., Any]
    trusted: bool = False  # A skops file may hold the class.
    mixes: bool = False  # The step takes columns that are affine mixes of several features.

    @property
    def is_built_in(self) -> bool:
        return str(getattr(self.read, "__module__", "")).startswith("xlogic.importers.")


_importers: dict[tuple[Role, str], Importer] = {}


def register_model(*classes: type | str, trusted: bool = False) -> Callable[[Reader], Reader]:
    """Decorate a function from a fitted estimator to its `ModelSpec`.

    Each of `classes` is a class, or a name such as "library.Class" or "library.module.Class". Subclasses are not
    covered, since they may compute anything. With `trusted`, a skops file may hold a class that is given itself or
    by its full name; that is safe only if no value of its attributes can make it run code or open files.
    """
    return _registering("model", classes, trusted)


def register_step(*classes: type | str, trusted: bool = False, mixes: bool = False) -> Callable[[Reader], Reader]:
    """Decorate a function from a fitted step and the columns that go in to the columns that come out.

    With `mixes`, it also takes the `AffineMix` columns that PCA makes. The rest is as for `register_model`.
    """
    return _registering("step", classes, trusted, mixes)


def register_wrapper(*classes: type | str, trusted: bool = False) -> Callable[[Reader], Reader]:
    """Decorate a function from a fitted wrapper to a `Wrapped`. The arguments are those of `register_model`."""
    return _registering("wrapper", classes, trusted)


def _registering(
    role: Role, classes: tuple[Any, ...], trusted: bool, mixes: bool = False
) -> Callable[[Reader], Reader]:
    names = [f"{one.__module__}.{one.__name__}" if isinstance(one, type) else one for one in classes]
    if not names or not all(isinstance(name, str) and "." in name for name in names):
        raise ModelError(f"register_{role} takes classes, or names such as 'library.Class', but was given {classes}")

    def register(read: Reader) -> Reader:
        importer = Importer(read, trusted, mixes)
        for name in names:
            # xlogic's own importers load late, and must not displace a plugin's.
            if not (importer.is_built_in and (role, name) in _importers):
                _importers[role, name] = importer
        return read

    return register


def importer_of(role: Role, thing: object) -> Importer | None:
    """The importer of an object's own class. If several names fit it, the fullest wins."""
    module, name = type(thing).__module__, type(thing).__name__
    _load(library_of(thing))
    while module and (role, f"{module}.{name}") not in _importers:
        module = module.rpartition(".")[0]
    return _importers.get((role, f"{module}.{name}"))


def library_of(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]


def name_of(thing: object) -> str:
    """An object's class as "library.Class", which is how an importer is registered for it."""
    return f"{library_of(thing)}.{type(thing).__name__}"


def is_trusted(name: str) -> bool:
    """Whether a class was registered as safe to load. Only its full name counts, so a file cannot pick a module."""
    with suppress(ImportError):  # The class of a library that is absent cannot be loaded anyway.
        _load(name.partition(".")[0])
    return any(importer.trusted for (_, own), importer in _importers.items() if own == name)


def plugins() -> dict[tuple[Role, str], Importer]:
    """The importers that are not xlogic's own, to be handed to `restore` in another process."""
    return {key: importer for key, importer in _importers.items() if not importer.is_built_in}


def restore(importers: Mapping[tuple[Role, str], Importer]) -> None:
    _importers.update(importers)


@cache
def _load(library: str) -> None:
    for module in MODULES.get(library, ()):
        import_module(f"xlogic.importers.{module}")
    # Listing the installed packages takes tens of milliseconds, which the usual models are spared.
    if library not in (*MODULES, "builtins", "numpy"):
        for entry in _entry_points().select(name=library):
            entry.load()


@cache
def _entry_points() -> EntryPoints:
    return entry_points(group=ENTRY_POINTS)
