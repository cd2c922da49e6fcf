"""The decorators that compile Python with numba, and the types of a kernel's parameters.

Kernels allocate nothing and return only scalars, so that Ctrl-C stays a KeyboardInterrupt.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from twopart.jit.cache import KernelCache, note_source

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Contiguous, of one dimension. A writable array may be passed as a constant one.
ConstU8 = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
ConstU16 = Annotated[NDArray[np.uint16], types.Array(types.uint16, 1, "C", readonly=True)]
ConstU32 = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C", readonly=True)]
ConstU64 = Annotated[NDArray[np.uint64], types.Array(types.uint64, 1, "C", readonly=True)]
ConstF64 = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
U8 = Annotated[NDArray[np.uint8], types.uint8[::1]]
U16 = Annotated[NDArray[np.uint16], types.uint16[::1]]
U32 = Annotated[NDArray[np.uint32], types.uint32[::1]]
U64 = Annotated[NDArray[np.uint64], types.uint64[::1]]
I32 = Annotated[NDArray[np.int32], types.int32[::1]]
I64 = Annotated[NDArray[np.int64], types.int64[::1]]
F32 = Annotated[NDArray[np.float32], types.float32[::1]]
F64 = Annotated[NDArray[np.float64], types.float64[::1]]
Word = Annotated[Any, types.uint64]
Varied = Annotated[NDArray[Any], None]
"""Of any dtype. A kernel is compiled for each set of them that it is given."""
ConstVaried = Annotated[NDArray[Any], None, "readonly"]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit the lock, held for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )


def inline(function: _Function, **options: Any) -> _Function:
    """A piece of a kernel, callable only from kernels."""
    note_source(function)
    compiled = numba.njit(
        function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS, **options
    )
    return cast(_Function, compiled)


def reordering(function: _Function) -> _Function:
    """An `inline` whose float sums may be taken in any order, so that they can be vectorised."""
    return inline(function, fastmath={"reassoc", "contract"})


def kernel(function: _Function, nogil: bool = True) -> _Function:
    """Compile at the first call, for the annotated types alone, and run without the GIL."""
    note_source(function)
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    varied = [place for place, hint in enumerate(hints) if hint in (Varied, ConstVaried)]
    dispatchers: dict[Any, Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        dtypes = tuple([arguments[place].dtype for place in varied]) if varied else ()
        if dtypes not in dispatchers:
            with global_compiler_lock:
                if dtypes not in dispatchers:
                    dispatchers[dtypes] = _compile(function, hints, dtypes, nogil)
        return dispatchers[dtypes](*arguments)

    return cast(_Function, call)


def brief_kernel(function: _Function) -> _Function:
    """A kernel that keeps the GIL: getting it back from another thread would outlast the call."""
    return kernel(function, nogil=False)


def _type_of(hint: Any, dtypes: Iterator[Any]) -> Any:
    if hint in (Varied, ConstVaried):
        return types.Array(numba.from_dtype(next(dtypes)), 1, "C", readonly=hint is ConstVaried)
    declared = _SCALARS.get(hint) or hint.__metadata__[0]
    return numba.from_dtype(declared)[::1] if isinstance(declared, np.dtype) else declared


def _compile(function: Callable[..., Any], hints: list[Any], dtypes: Any, nogil: bool) -> Any:
    signature = tuple(map(partial(_type_of, dtypes=iter(dtypes)), hints))
    dispatcher = numba.njit(function, nogil=nogil, **_OPTIONS)
    dispatcher._cache = KernelCache(function, "".join(dtype.str for dtype in dtypes))
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    # The first call would import numpy.ma, just as a fork that waits for the lock goes ahead.
    numba.typeof(np.empty(0))
    return dispatcher
