"""`twopart.open_tensors`: a compressed .safetensors file as a mapping of lazy arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

from twopart.api.array_layout import ArrayLayout, named_dtype
from twopart.api.lazy_array import Closing, LazyArray
from twopart.api.shared_file import PathOrFile, SharedFile
from twopart.errors import InputError
from twopart.formats import safetensors
from twopart.wording import counted


class Tensors(Closing, Mapping[str, LazyArray]):
    """By name, in the order of the file. They can be read until this is closed."""

    # A Mapping would compare the values, and arrays have no single truth value.
    __eq__, __hash__ = Closing.__eq__, Closing.__hash__

    def __init__(self, file: SharedFile, header: safetensors.Header) -> None:
        super().__init__(file, owns=True)
        self._header = header

    @property
    def metadata(self) -> dict[str, str]:
        """The header's `__metadata__`; empty if it has none."""
        return dict(self._header.metadata)

    def __getitem__(self, name: str) -> LazyArray:
        tensor = self._header.tensors[name]
        if not tensor.dtype_name:
            raise InputError(
                f"tensor {name!r} has the dtype {tensor.code}, which numpy cannot hold"
            )
        layout = ArrayLayout(named_dtype(tensor.dtype_name), tensor.shape, offset=tensor.start)
        return LazyArray(self._file, layout, owns=False)

    def __contains__(self, name: object) -> bool:
        return name in self._header.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._header.tensors)

    def __len__(self) -> int:
        return len(self._header.tensors)

    def __repr__(self) -> str:
        return f"<twopart.Tensors: {counted(len(self), 'tensor')}{', closed' * self.closed}>"


def open_tensors(file: PathOrFile, *, threads: int | None = None, base: Any = None) -> Tensors:
    """Open a compressed .safetensors file, by path or over a seekable binary file.

    Only its header is decoded now. Each tensor is an array like those of `open_array`.
    """
    shared = SharedFile(file, threads, base)
    with shared.closed_on_error():
        header = safetensors.read_header(shared.read)
        if not header:
            raise InputError("this was not compressed from a .safetensors file")
        for name, tensor in header.tensors.items():
            if tensor.stop > shared.size:
                raise InputError(f"the .safetensors file was cut short: it lacks tensor {name!r}")
    return Tensors(shared, header)
