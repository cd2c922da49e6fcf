"""`twopart.open_array`: a compressed array that is decoded as far as it is indexed."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from twopart.api.array_layout import ArrayLayout, find_layout
from twopart.api.selection import Array, split_key
from twopart.api.shared_file import PathOrFile, SharedFile
from twopart.options import DEFAULT_FRAME_SIZE


class Closing:
    """Stands over a shared file, which it closes if it `owns` it."""

    def __init__(self, file: SharedFile, owns: bool) -> None:
        self._file, self._owns = file, owns

    @property
    def closed(self) -> bool:
        return self._file.closed

    def fileno(self) -> int:
        """The descriptor of the compressed file. An OSError if it has none."""
        return self._file.fileno()

    def close(self) -> None:
        if self._owns:
            self._file.close()

    def __enter__(self) -> Self:
        self._file.check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LazyArray(Closing, NDArrayOperatorsMixin):
    """A read-only array in a .2p file. Basic indexing gives numpy arrays. Threads may share it.

    Operators and comparisons read the whole array, and give what numpy would.
    """

    __hash__ = Closing.__hash__

    def __init__(self, file: SharedFile, layout: ArrayLayout, owns: bool) -> None:
        super().__init__(file, owns)
        self._layout = layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of a block that is cheap to read: a usual frame's worth, in one piece."""
        room, lengths = DEFAULT_FRAME_SIZE // max(self.itemsize, 1), list[int]()
        for length in reversed(self._layout.slowest_first(self.shape)):
            lengths.insert(0, max(min(length, room), 1))
            room //= lengths[0]
        return self._layout.slowest_first(tuple(lengths))

    def __getitem__(self, key: Any) -> Any:
        self._file.check_open()
        ranges, rest = split_key(key, self.shape)
        block = self._layout.empty([len(own) for own in ranges])
        if block.nbytes:
            self._file.fill(self._layout.selection(block, ranges))
        return block[rest]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a compressed array cannot be read without a copy")
        return np.asarray(self[...], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(isinstance(out, LazyArray) for out in keywords.get("out", ())):
            raise TypeError("a compressed array is read-only")
        arrays = (np.asarray(given) if isinstance(given, LazyArray) else given for given in inputs)
        return getattr(ufunc, method)(*arrays, **keywords)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth value of an array of {self.size} elements is ambiguous")
        return bool(self[...])

    def __contains__(self, value: object) -> bool:
        return value in self[...]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        """In Fortran order every row touches every frame, so there the whole is read at once."""
        step = max(len(self), 1) if self._layout.fortran_order or not self.ndim else self.chunks[0]
        return (row for start in range(0, len(self), step) for row in self[start : start + step])

    def __repr__(self) -> str:
        return f"<twopart.LazyArray {self.dtype} {self.shape}{', closed' * self.closed}>"


def open_array(file: PathOrFile, *, threads: int | None = None, base: Any = None) -> LazyArray:
    """Open a compressed array or a compressed .npy file, by path or over a seekable binary file.

    Indexing it decodes only the frames that hold what is asked for, on up to `threads` threads.
    """
    shared = SharedFile(file, threads, base)
    with shared.closed_on_error():
        layout = find_layout(shared.content, shared.size, shared.joined, partial(shared.read, 0))
    return LazyArray(shared, layout, owns=True)
