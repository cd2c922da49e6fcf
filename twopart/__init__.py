"""Lossless compression with two-part codes: a quantised model, then the data coded under it."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING

from twopart.errors import (
    CorruptDataError,
    InputError,
    LimitError,
    MachineCodeError,
    OptionError,
    TwopartError,
)

if TYPE_CHECKING:
    import twopart.arithmetic as arithmetic
    import twopart.bitsback as bitsback
    from twopart.api.decoding import decompress, decompress_array, decompress_bits, decompress_raw
    from twopart.api.encoding import analyze, compress
    from twopart.api.file import open
    from twopart.api.lazy_array import LazyArray, open_array
    from twopart.api.records import Model, fit
    from twopart.api.tensors import Tensors, open_tensors
    from twopart.study.calls import Sweep, plot_ledgers, sweep
    from twopart.theory.ledger import Ledger

__version__ = "0.2.0"

__all__ = [
    "CorruptDataError",
    "InputError",
    "LazyArray",
    "Ledger",
    "LimitError",
    "MachineCodeError",
    "Model",
    "OptionError",
    "Sweep",
    "Tensors",
    "TwopartError",
    "analyze",
    "arithmetic",
    "bitsback",
    "compress",
    "decompress",
    "decompress_array",
    "decompress_bits",
    "decompress_raw",
    "fit",
    "open",
    "open_array",
    "open_tensors",
    "plot_ledgers",
    "sweep",
]

_HOMES = {
    "LazyArray": "api.lazy_array",
    "Ledger": "theory.ledger",
    "Model": "api.records",
    "Sweep": "study.calls",
    "Tensors": "api.tensors",
    "analyze": "api.encoding",
    "compress": "api.encoding",
    "fit": "api.records",
    "open": "api.file",
    "open_array": "api.lazy_array",
    "open_tensors": "api.tensors",
    "plot_ledgers": "study.calls",
    "sweep": "study.calls",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `twopart --help` does not load numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'twopart' has no attribute {name!r}")
    if name in ("arithmetic", "bitsback"):
        return import_module(f"twopart.{name}")
    collects = gc.isenabled()
    gc.disable()  # Importing makes many objects and no garbage.
    try:
        value = getattr(import_module(f"twopart.{_HOMES.get(name, 'api.decoding')}"), name)
    finally:
        if collects:
            gc.enable()
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
