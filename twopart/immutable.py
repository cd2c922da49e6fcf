"""Dataclasses that only the type checker holds frozen.

Python compiles six methods for a frozen dataclass, which takes half a millisecond at every start.
Here it compiles only `__init__`, and instances are quicker to make too.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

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
