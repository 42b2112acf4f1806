"""`--plugin`: the only way in which a command imports code that the user names."""

import sys
from importlib import import_module
from pathlib import Path

from xlogic.errors import XlogicError


def import_plugin(name: str) -> None:
    """Import a module by its name, or a Python file as the module that a saved model would name."""
    path = Path(name).resolve() if name.endswith(".py") else None
    if path is not None:
        if not path.is_file():
            raise XlogicError(f"the plugin {name} does not exist")
        # An audit's workers inherit the search path. The folder goes last, so that its files hide no library.
        sys.path.append(str(path.parent))
    try:
        module = import_module(name if path is None else path.stem)
    except Exception as error:  # A plugin may raise anything.
        raise XlogicError(
            f"cannot import the plugin {name} ({error!r}); give an installed module, or a file that ends in .py"
        ) from error
    if path is not None and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise XlogicError(f"another module is already called {path.stem}; rename the plugin {name}")
