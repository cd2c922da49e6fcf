"""What the word and vector operations share: writing LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from twopart.jit.compiler.targets import flag_of


class Emitter:
    """One use of an operation: the IR builder, and the numba types of its arguments."""

    def __init__(self, context: Any, builder: Any, argument_types: tuple[Any, ...]) -> None:
        self.context, self.ir, self.types = context, builder, argument_types

    def by_level(self, otherwise: Callable[[], Any], **forms: Callable[[], Any]) -> Any:
        """The value of the first of `forms`, by level, that the target reaches; or `otherwise`.

        All are emitted, behind tests of constants that the back end fills in for each target.
        """
        after, results = self.ir.append_basic_block(), []
        for level, form in (*forms.items(), (None, otherwise)):
            if level:
                taken, other = self.ir.append_basic_block(), self.ir.append_basic_block()
                self.ir.cbranch(self._reaches(level), taken, other)
                self.ir.position_at_end(taken)
            results.append((form(), self.ir.block))
            self.ir.branch(after)
            self.ir.position_at_end(other if level else after)
        if results[0][0] is None:
            return None
        chosen = self.ir.phi(results[0][0].type)
        for value, block in results:
            chosen.add_incoming(value, block)
        return chosen

    def _reaches(self, level: str) -> Any:
        module, name = self.ir.module, flag_of(level)
        flag = module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(1), name)
        return self.ir.load(flag)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.ir.call(
            cgutils.get_or_insert_function(self.ir.module, signature, name), arguments
        )

    def address(self, array: Any, index: Any, pointee: Any, size: int) -> Any:
        """A pointer to `size` bytes at an element of the operation's first argument.

        Checked under NUMBA_BOUNDSCHECK, as plain indexing is.
        """
        view = self.context.make_array(self.types[0])(self.context, self.ir, array)
        if config.BOUNDSCHECK:
            items = -(-8 * size // self.types[0].dtype.bitwidth)
            for end in (index, self.ir.add(index, index.type(items - 1))):
                cgutils.do_boundscheck(self.context, self.ir, end, view.nitems)
        return self.ir.bitcast(self.ir.gep(view.data, [index]), pointee.as_pointer())


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(emitter, *values)` into a function that kernels call.

    A parameter given as None takes whatever type it is passed. `result` is a type, or a function
    of the argument types.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typed(*given: Any) -> Any:
            taken = tuple(
                wanted or actual for wanted, actual in zip(parameters, given, strict=True)
            )

            def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return emit(Emitter(context, builder, taken), *values)

            returned = result if isinstance(result, types.Type) else result(*taken)
            return returned(*taken), lower

        # numba reads the number of parameters from the function's own signature.
        by_arity = (
            lambda context, a: typed(a),
            lambda context, a, b: typed(a, b),
            lambda context, a, b, c: typed(a, b, c),
            lambda context, a, b, c, d: typed(a, b, c, d),
            lambda context, a, b, c, d, e: typed(a, b, c, d, e),
        )
        definition = by_arity[len(parameters) - 1]
        definition.__name__ = emit.__name__
        function: Callable[..., Any] = intrinsic(definition)
        return function

    return decorate
