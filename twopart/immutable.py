"""Dataclasses that only the type checker holds frozen.

Python compiles six methods for a frozen dataclass, which takes half a millisecond at every start.
Here it compiles only `__init__`, and instances are quicker to make too.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast, dataclass_transform

_Value = TypeVar("_Value")
_Class = TypeVar("_Class", bound=type[Any])


def _described(self: Any) -> str:
    members = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__name__}({members})"


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def immutable(cls: _Class) -> _Class:
    """Each instance is equal only to itself."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` would slowly make one up.
    cls.__repr__ = _described  # type: ignore[assignment]
    dataclass(cls, eq=False, repr=False)
    return cls


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_type(cls: _Class) -> _Class:
    """An `immutable` whose instances are compared and hashed by their class and fields."""
    key = attrgetter("__class__", *(each.name for each in fields(immutable(cls))))
    members: Any = cls
    members.__eq__ = lambda self, other: type(other) is type(self) and key(self) == key(other)
    members.__hash__ = lambda self: hash(key(self))
    return cls


class cached(Generic[_Value]):
    """`functools.cached_property`, less the lock that Python 3.11 shares between all instances.

    That lock would let only one thread at a time run the kernels behind a property.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, _: type | None = None) -> _Value:
        if instance is None:
            return cast(_Value, self)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
