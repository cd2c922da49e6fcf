"""Loads machine code. A wheel carries it as shared libraries, and a checkout builds the same ones.

There is one library of kernels for each level of CPU, and one of support that any CPU can run.
"""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from twopart.errors import MachineCodeError
from twopart.jit import array_fields, levels

if TYPE_CHECKING:
    from twopart.jit.kernel import Variant

SUPPORT = "support"
SUFFIX = ".dll" if os.name == "nt" else ".so"
SHIPPED_FOLDER = "machine_code"
_HERE = os.path.dirname(os.path.abspath(__file__))
IS_CHECKOUT = os.path.isdir(os.path.join(_HERE, "compiler"))
"""A wheel leaves the compiler out."""

_FASTCALL = 0x80
_methods: list[object] = []
"""Python keeps a pointer to each, for as long as its function lives."""
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def _opened(path: str) -> ctypes.PyDLL:
    try:
        return ctypes.PyDLL(path)
    except OSError as error:
        raise MachineCodeError(f"twopart's machine code cannot be loaded: {error}") from None


def _library(name: str, variant: "Variant | None" = None) -> ctypes.PyDLL:
    """In a checkout, one that has `variant` as its source now reads."""
    if not IS_CHECKOUT:
        return _opened(os.path.join(_HERE, SHIPPED_FOLDER, name + SUFFIX))
    from twopart.jit.compiler.checkout import fresh_library

    return _opened(fresh_library(name, variant))


@cache
def support() -> ctypes.PyDLL:
    library = _library(SUPPORT)
    array_fields.check(array_fields.Offsets.after(library.object_header_size()))
    return library


@cache
def highest_level() -> str:
    """That of this machine."""
    library = support()
    if not hasattr(library, "read_cpuid"):
        return levels.X86_LEVELS[0]

    def cpuid(leaf: int) -> tuple[int, int, int, int]:
        library.read_cpuid(ctypes.c_uint32(leaf), registers := (ctypes.c_uint32 * 4)())
        return cast(tuple[int, int, int, int], tuple(registers))

    return levels.highest_x86_level(cpuid, library.read_xcr0)


@cache
def level() -> str:
    """The one that kernels run at."""
    return levels.capped(highest_level())


def load(variant: "Variant", owner: object) -> Callable[..., Any]:
    """A kernel as a built-in function, whose C code is passed `owner` before the arguments."""
    address = ctypes.cast(_library(level(), variant)[variant.symbol], ctypes.c_void_p)
    _methods.append(method := _MethodDef(variant.function.__name__.encode(), address, _FASTCALL))
    return cast(Callable[..., Any], _new_function(ctypes.addressof(method), owner, None))
