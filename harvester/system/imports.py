"""Importing a package's modules on first use, so that `harvester --help` waits for none of them."""

import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType


def on_first_use(package: str) -> Callable[[str], ModuleType]:
    """Return a `__getattr__` for the package, which imports the module that is asked for."""

    def load(name: str) -> ModuleType:
        if importlib.util.find_spec(f"{package}.{name}") is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return load
