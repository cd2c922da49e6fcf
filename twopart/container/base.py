"""A base: data that writer and reader both have, so that a file need only hold what differs."""

from collections.abc import Callable
from typing import NamedTuple

import xxhash

from twopart.errors import InputError
from twopart.immutable import cached
from twopart.jit.kernel import ConstU8

DIGEST_BYTES = 16
_PIECE = 1 << 20


class Fingerprint(NamedTuple):
    """What a file records of its base."""

    size: int
    digest: bytes

    def __str__(self) -> str:
        return f"{self.size:,} bytes, XXH128 {self.digest.hex()}"


class Base:
    """`read(start, count)` gives as many of those bytes as there are, and may run on any thread.

    `is_replaced` tells whether its name has come to stand for other data.
    """

    def __init__(
        self, size: int, read: Callable[[int, int], ConstU8], is_replaced: Callable[[], bool] = bool
    ) -> None:
        self.size, self.read, self._is_replaced = size, read, is_replaced

    def _hashed(self) -> Fingerprint:
        digest = xxhash.xxh3_128()
        for start in range(0, self.size, _PIECE):
            digest.update(self.exactly(start, min(_PIECE, self.size - start)).data)
        return Fingerprint(self.size, digest.digest())

    @cached
    def fingerprint(self) -> Fingerprint:
        return self._hashed()

    def exactly(self, start: int, count: int) -> ConstU8:
        if len(data := self.read(start, count)) != count:
            raise InputError("the base changed while it was being read")
        return data

    def require_unchanged(self) -> None:
        """A file that was coded against other bytes than it names could never be decoded."""
        if self._is_replaced() or self._hashed() != self.fingerprint:
            raise InputError("the base changed while it was being read")


def require_base(needed: Fingerprint, given: Base | None) -> None:
    if given is None:
        raise InputError(f"this needs the base that it was compressed against ({needed})")
    if given.size != needed.size:
        raise InputError(f"wrong base: it has {given.size:,} bytes, and this needs one of {needed}")
    if given.fingerprint != needed:
        raise InputError(f"wrong base: its contents differ from the one needed ({needed})")
