"""Stand-ins for what kernels call. Only the compiler, which has numba, makes the real things."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Inline:
    """A function that is compiled into each kernel that calls it, under numba's `options`."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.py_func, self.options = function, options

    def __call__(self, *arguments: Any) -> Any:
        """Python may call one that uses no operation, so that its logic is written only once."""
        return self.py_func(*arguments)


class Operation(NamedTuple):
    """What `compiler/operations/<module>.py` defines under this name."""

    module: str
    name: str


def operations_of(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which gives a stand-in for any operation."""

    def stand_in(name: str) -> Operation:
        if name.startswith("_"):
            raise AttributeError(name)
        return Operation(module, name)

    return stand_in
