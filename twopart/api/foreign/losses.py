"""What an object would lose as a numpy array, and what its owner can do about that."""

from collections.abc import Iterator
from contextlib import contextmanager

from twopart.errors import InputError, TwopartError

REFUSALS = (TypeError, ValueError, RuntimeError, BufferError)
"""What packages raise for an array that they will not hand over."""


class Loss(Exception):
    """Its text ends a sentence that starts with the name of the object."""


def lost_mask() -> Loss:
    return Loss("would lose its mask; pass the values and the mask separately")


def lost_nulls() -> Loss:
    return Loss(
        "would lose its missing values; fill them in, and pass a mask of their places separately"
    )


def lost_unit(unit: object) -> Loss:
    return Loss(f"would lose its unit, {str(unit)!r}; pass the bare values, and keep the unit")


def lost_zone(zone: object) -> Loss:
    return Loss(
        f"would lose its time zone, {str(zone)!r}; pass the times in UTC with no zone, and keep "
        "the zone"
    )


def lost_type(declared: object) -> Loss:
    return Loss(
        f"has the type {declared}, which numpy cannot hold; cast it to numbers, times or strings "
        "of a fixed length"
    )


@contextmanager
def refusing(subject: str) -> Iterator[None]:
    """Turn a loss, or a package's own refusal, into an InputError about `subject`."""
    try:
        yield
    except TwopartError:
        raise
    except Loss as loss:
        raise InputError(f"{subject} {loss}") from None
    except REFUSALS as error:
        raise InputError(f"{subject} cannot be read as an array: {error}") from error
