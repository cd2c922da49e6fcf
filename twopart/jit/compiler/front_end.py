"""From a kernel's Python to LLVM's IR, by numba. The IR is the same for every CPU."""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core import codegen
from numba.core.registry import cpu_target

from twopart.jit.compiler.wrapper import wrapper
from twopart.jit.deferred import Inline, Operation
from twopart.jit.kernel import Variant
from twopart.jit.parameters import Array, Parameter

_OPTIONS = {
    **dict.fromkeys(("no_cpython_wrapper", "no_cfunc_wrapper", "no_rewrites"), True),
    **{"_nrt": False, "error_model": "numpy"},
}


class _IROnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds one function's IR. numba's own would optimise it and make machine code for this CPU,
    which takes most of its time, and would do so again inside each caller."""

    def _optimize_functions(self, module: Any) -> None:
        """Only tidies, so that the IR that callers take in is short."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 1  # numba insists on an address, though nothing is called.


def _remembering(get_call_type: Callable[..., Any]) -> Callable[..., Any]:
    """numba tries every overload of an operator, at each use and in each round of inference."""
    signatures: dict[Any, Any] = {}

    def remembered(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = id(function), tuple(arguments), tuple(dict(keywords).items())
        if key not in signatures:
            signatures[key] = function, get_call_type(function, context, arguments, keywords)
        return signatures[key][1]

    return remembered


@cache
def _prepare_numba() -> None:
    generator = cpu_target.target_context.codegen()
    generator._library_class = _IROnly
    generator.set_env = lambda *_: None
    functions = numba.types.BaseFunction
    functions.get_call_type = _remembering(functions.get_call_type)


@cache
def _real(stand_in: Inline | Operation) -> Any:
    if isinstance(stand_in, Inline):
        return numba.njit(stand_in.py_func, forceinline=True, **_OPTIONS, **stand_in.options)
    return getattr(import_module(f"{__package__}.operations.{stand_in.module}"), stand_in.name)


def _replace_stand_ins() -> None:
    """Put the real thing in each stand-in's place, where numba will look it up."""
    for name, module in sys.modules.copy().items():
        if name.startswith("twopart."):
            for key, value in vars(module).copy().items():
                if isinstance(value, Inline | Operation):
                    setattr(module, key, _real(value))


def _type_of(parameter: Parameter) -> Any:
    if isinstance(parameter, Array):
        dtype = numba.from_dtype(np.dtype(parameter.dtype))
        return numba.types.Array(dtype, 1, "C", readonly=parameter.readonly)
    return numba.from_dtype(np.dtype(parameter))


def _callees(library: Any, seen: set[Any]) -> Iterator[Any]:
    for callee in library._linking_libraries:
        if callee not in seen and callee.name != "nrt":
            seen.add(callee)
            yield callee
            yield from _callees(callee, seen)


def _lowered(function: Callable[..., Any], parameters: tuple[Parameter, ...]) -> Any:
    _prepare_numba()
    _replace_stand_ins()
    signature = tuple(map(_type_of, parameters))
    return numba.njit(signature, **_OPTIONS)(function).overloads[signature]


def bitcode(variant: Variant) -> bytes:
    """A module with the kernel, all that it calls, and its wrapper under the variant's symbol."""
    lowered = _lowered(variant.function, variant.parameters)
    module = lowered.library._final_module.clone()
    for callee in _callees(lowered.library, set()):
        module.link_in(callee._final_module, preserve=True)
    kernel = module.get_function(lowered.fndesc.llvm_func_name)
    kernel.name = f"{variant.symbol}.body"
    result = str(numba.types.unliteral(lowered.signature.return_type))
    module.link_in(binding.parse_assembly(wrapper(variant, kernel.name, result)))
    return bytes(module.as_bitcode())
