"""The suites. Each module here is one, named as the module; its docstring is its help.

A suite has:

    CLOCKS = ("wall", "icount")    the clocks that make sense for it; the first is its default
    def add_arguments(parser)      optional
    def plan(args, options)        builds what it needs and returns a `model.Plan`

Every suite is imported to show the help, so none imports scipy or matplotlib at its top.
"""

import importlib
import pkgutil
from types import ModuleType


def discover() -> dict[str, ModuleType]:
    names = sorted(found.name for found in pkgutil.iter_modules(__path__))
    return {name: importlib.import_module(f"{__name__}.{name}") for name in names}
