"""The decorators that mark Python to be compiled, and the types of a kernel's parameters.

Kernels allocate nothing and return only scalars, so that Ctrl-C stays a KeyboardInterrupt.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle
from operator import attrgetter
from types import ModuleType
from typing import Annotated, Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from twopart.jit import library
from twopart.jit.deferred import Inline
from twopart.jit.parameters import SHARED, Array, Parameter

_Function = TypeVar("_Function", bound=Callable[..., Any])

ConstU8 = Annotated[NDArray[np.uint8], Array(np.uint8, readonly=True)]
ConstU16 = Annotated[NDArray[np.uint16], Array(np.uint16, readonly=True)]
ConstU32 = Annotated[NDArray[np.uint32], Array(np.uint32, readonly=True)]
ConstF64 = Annotated[NDArray[np.float64], Array(np.float64, readonly=True)]
U8 = Annotated[NDArray[np.uint8], Array(np.uint8)]
U16 = Annotated[NDArray[np.uint16], Array(np.uint16)]
U32 = Annotated[NDArray[np.uint32], Array(np.uint32)]
U64 = Annotated[NDArray[np.uint64], Array(np.uint64)]
I32 = Annotated[NDArray[np.int32], Array(np.int32)]
I64 = Annotated[NDArray[np.int64], Array(np.int64)]
F32 = Annotated[NDArray[np.float32], Array(np.float32)]
F64 = Annotated[NDArray[np.float64], Array(np.float64)]
Word = Annotated[Any, np.uint64]
Varied = Annotated[NDArray[Any], Array(None)]
"""Of the dtypes that the kernel names as its variants."""
ConstVaried = Annotated[NDArray[Any], Array(None, readonly=True)]
UNSIGNED = "u1", "u2", "u4", "u8"

_DTYPE = attrgetter("dtype")


def inline(function: _Function, **options: Any) -> _Function:
    """A piece of a kernel."""
    return cast(_Function, Inline(function, options))


def reordering(function: _Function) -> _Function:
    """An `inline` whose float sums may be taken in any order, so that they can be vectorised."""
    return inline(function, fastmath={"reassoc", "contract"})


class Variant(NamedTuple):
    """A kernel with a type for every parameter, which is what is compiled."""

    function: Callable[..., Any]
    symbol: str
    parameters: tuple[Parameter, ...]
    nogil: bool

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [
            np.dtype(parameter.dtype if isinstance(parameter, Array) else parameter)
            for parameter in self.parameters
        ]


def _variant_name(dtypes: list[str]) -> str:
    return " ".join(dtypes if len(set(dtypes)) > 1 else dtypes[:1])


class Kernel:
    """A function, and the variants of it that are compiled.

    A variant names the dtypes of the `Varied` parameters: "i2 u4", or "u4" if all are the same.
    """

    def __init__(self, function: Any, nogil: bool, variants: Sequence[str]) -> None:
        self._function, self._nogil = function, nogil
        self._name = f"{function.__module__}.{function.__name__}"
        self._variants = [_variant_name(name.split()) for name in variants]
        hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
        self._declared = [getattr(hint, "__metadata__", [hint])[0] for hint in hints]
        self.varied = [
            place
            for place, parameter in enumerate(self._declared)
            if type(parameter) is Array and parameter.dtype is None
        ]
        KERNELS[self._name] = self

    def _variant(self, name: str) -> Variant:
        parameters = self._declared.copy()
        for place, dtype in zip(self.varied, cycle(name.split())):
            parameters[place] = parameters[place]._replace(dtype=np.dtype(dtype))
        symbol = ".".join((self._name, *name.split()))
        return Variant(self._function, symbol, tuple(parameters), self._nogil)

    def variants(self) -> list[Variant]:
        return list(map(self._variant, self._variants))

    def load(self, dtypes: Sequence[np.dtype[Any]]) -> Callable[..., Any]:
        name = _variant_name([dtype.str.lstrip("<|") for dtype in dtypes])
        if name not in self._variants:
            raise TypeError(f"{self._name} has no variant for {name}")
        variant = self._variant(name)
        return library.load(variant, (*SHARED, *variant.dtypes))


KERNELS: dict[str, Kernel] = {}
"""The kernels of the modules imported so far, by their full names."""


def kernel(function: _Function, nogil: bool = True, variants: Sequence[str] = ("",)) -> _Function:
    """Compiled for the annotated types alone, loaded at its first call, and run without the GIL."""
    own = Kernel(function, nogil, variants)
    varied, loaded = own.varied, dict[Any, Callable[..., Any]]()
    lone = varied[0] if len(varied) == 1 else None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        key: Any = ()
        if lone is not None:
            key = arguments[lone].dtype
        elif varied:
            key = tuple(map(_DTYPE, map(arguments.__getitem__, varied)))
        if key not in loaded:
            loaded[key] = own.load(key if lone is None else [key])
        return loaded[key](*arguments)

    return cast(_Function, call)


class Direct:
    """A module's kernels as the built-in functions that they are, loaded at their first use.

    This spares a Python call, where a kernel takes less time than one. None may be `Varied`.
    """

    def __init__(self, module: ModuleType) -> None:
        self._module = module.__name__

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = function = KERNELS[f"{self._module}.{name}"].load(())
        return function


def kernel_for(*variants: str, nogil: bool = True) -> Callable[[_Function], _Function]:
    """A kernel with `Varied` parameters. It takes only the variants that it names."""
    return lambda function: kernel(function, nogil, variants)


def brief_kernel(function: _Function) -> _Function:
    """A kernel that keeps the GIL: getting it back from another thread would outlast the call."""
    return kernel(function, nogil=False)
