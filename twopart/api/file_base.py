"""What the reading and the writing file objects share."""

import io
from typing import Any, BinaryIO


class CompressedFile(io.BufferedIOBase):
    """Stands over an inner file, which it closes if it `owns` it."""

    def __init__(self, inner: BinaryIO, owns: bool) -> None:
        self._inner, self._owns = inner, owns
        self._position = 0

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file")

    @property
    def name(self) -> Any:
        return self._inner.name

    @property
    def mode(self) -> str:
        return "rb" if self.readable() else "wb"

    def fileno(self) -> int:
        self._check_open()
        return self._inner.fileno()

    def tell(self) -> int:
        self._check_open()
        return self._position

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._owns:
                self._inner.close()
