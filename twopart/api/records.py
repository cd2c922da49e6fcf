"""Part one sent once: a model fitted to samples, and many small records coded under it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from twopart.api import decoding
from twopart.api.inputs import Packed, array_bits, as_numpy, packed
from twopart.buffers import as_bytes
from twopart.container.header import Content, Form
from twopart.container.reader import read_content
from twopart.container.records import MAX_RECORD_BITS, Mode, SavedModel, save_model
from twopart.entropy.fields import Cursor, within
from twopart.errors import InputError
from twopart.jit.kernel import ConstU8
from twopart.options import DEFAULT_MAX_SIZE, Options

_FITTED_BYTES = 16 << 20
_RECORD_SPACING = 128
"""About the bytes that lie between two records while they are fitted."""
_WORTH_A_SEARCH = 256
"""Bytes. A record this long that the model does not shorten gets a model of its own."""


def _alike(a: Content, b: Content) -> bool:
    """Whether they differ at most in length, which for arrays is the first axis."""
    same_axes = len(a.shape) == len(b.shape) and a.shape[1:] == b.shape[1:]
    return a.form == b.form and same_axes and a.dtype == b.dtype


def _listed(name: str, records: Any) -> list[Any]:
    records = as_numpy(records)
    single = isinstance(records, bytes | bytearray | memoryview | str) or hasattr(records, "endian")
    if single or not isinstance(records, Iterable) or getattr(records, "ndim", 1) == 0:
        raise InputError(
            f"{name} must be a collection of records, not one {type(records).__name__}"
        )
    if isinstance(records, np.ndarray) and records.ndim == 1 and not records.dtype.hasobject:
        # As scalars, they would lose their byte order, and strings their width.
        return [records[index, ...] for index in range(len(records))]
    return list(records)


class Model:
    """Made by `twopart.fit`. It never changes, so threads may share it."""

    def __init__(self, saved: bytes) -> None:
        self._bytes, self._saved = saved, SavedModel(saved)
        self._content = self._saved.content

    def to_bytes(self) -> bytes:
        return self._bytes

    @classmethod
    def from_bytes(cls, saved: Any) -> "Model":
        return cls(as_bytes(saved).tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self._bytes,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __repr__(self) -> str:
        found = "; ".join(self._saved.pipeline.describe(iter(())))
        return f"<twopart.Model of {len(self._bytes):,} bytes: {found}>"

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """That of the samples; None if they were bytes or bitarrays."""
        return self._content.dtype if self._content.form == Form.ARRAY else None

    def _is_usual(self, array: Any, axes: int) -> bool:
        content = self._content
        return (
            type(array) is np.ndarray
            and content.form == Form.ARRAY
            and array.ndim >= axes
            and (array.dtype, array.shape[axes:]) == (content.dtype, content.shape)
        )

    def _packed(self, record: Any) -> Packed:
        if self._is_usual(record, 0):
            return Packed(array_bits(record), self._saved.n_bits, self._content)
        return packed(record)

    def _as_file(self, record: Any) -> bytes:
        from twopart.api.encoding import compress  # Decoding never loads the encoder.

        return self._saved.wrap(compress(record, threads=1))

    def _shortest(self, coded: bytes, record: Any) -> bytes:
        if len(coded) > _WORTH_A_SEARCH and (coded[0] & 3) == Mode.STORED:
            return min(coded, self._as_file(record), key=len)
        return coded

    def encode(self, record: Any) -> bytes:
        """Any bytes, bitarray or array; it is short if it is like the samples."""
        record = as_numpy(record)
        data, n_bits, content = self._packed(record)
        if n_bits > MAX_RECORD_BITS or not (
            content is self._content or _alike(content, self._content)
        ):
            return self._as_file(record)
        return self._shortest(self._saved.encode(data[None], n_bits)[0], record)

    def encode_many(self, records: Iterable[Any]) -> list[bytes]:
        """`encode` for each record, or for each step along an array's first axis, but faster."""
        records = as_numpy(records)
        if isinstance(records, np.ndarray) and self._is_usual(records, 1) and len(records):
            flat = records.reshape(len(records), -1)
            rows = np.packbits(flat, axis=1) if self._content.is_bool else array_bits(flat)
            coded = self._saved.encode(rows.reshape(len(records), -1), self._saved.n_bits)
            return [
                self._shortest(own, records[index, ...]) if len(own) > _WORTH_A_SEARCH else own
                for index, own in enumerate(coded)
            ]
        listed = _listed("records", records)
        results = [b""] * len(listed)
        groups: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        for index, record in enumerate(listed):
            if type(record) is bytes and self._content.form == Form.BYTES:
                groups[8 * len(record)].append((index, record))
            elif _alike((source := self._packed(record)).content, self._content):
                groups[source.n_bits].append((index, source.data.tobytes()))
            else:
                results[index] = self._as_file(record)
        for n_bits, group in groups.items():
            indices, pieces = zip(*group, strict=True)
            if n_bits > MAX_RECORD_BITS:
                coded = [self._as_file(listed[index]) for index in indices]
            else:
                rows = as_bytes(b"".join(pieces)).reshape(len(group), (n_bits + 7) // 8)
                coded = self._saved.encode(rows, n_bits)
            for index, own in zip(indices, coded, strict=True):
                results[index] = self._shortest(own, listed[index])
        return results

    def _restored(self, data: ConstU8, n_bits: int | None, max_size: int | None) -> Any:
        content = self._content
        if n_bits is None:
            readers: dict[Form, Callable[..., Any]] = {
                Form.BYTES: decoding.decompress,
                Form.ARRAY: decoding.decompress_array,
            }
            form = read_content(Cursor(data)).form
            read: Callable[..., Any] = readers.get(form, decoding.decompress_bits)
            return read(data, threads=1, max_size=max_size)
        if content.form == Form.BYTES:
            return data.tobytes()
        if content.form != Form.ARRAY:
            return decoding.joined_bits([(data, n_bits)], content.form)
        shape = (n_bits // self._saved.unit, *content.shape[1:])
        output = content.output(data, n_bits) if content.is_bool else data.copy()
        return content.array(output, shape if content.shape or shape != (1,) else ())

    def decode(self, record: Any, *, max_size: int | None = DEFAULT_MAX_SIZE) -> Any:
        """What was encoded: bytes, a bitarray or an array.

        Raises CorruptDataError for damage or another model's record, and LimitError rather than
        exceed `max_size` bytes.
        """
        return self.decode_many([record], max_size=max_size)[0]

    def decode_many(
        self, records: Iterable[Any], *, max_size: int | None = DEFAULT_MAX_SIZE
    ) -> list[Any]:
        """`decode` for each record, but faster."""
        listed = records if type(records) is list else _listed("records", records)
        listed = [own if type(own) is bytes else as_bytes(own).tobytes() for own in listed]
        return [
            self._restored(*decoded, max_size) for decoded in self._saved.decode(listed, max_size)
        ]


def fit(samples: Iterable[Any], *, effort: int = 2) -> Model:
    """Fit a model to records of one kind: bytes, bitarrays, or arrays that differ at most in their
    first axis. An array stands for the records along its first axis. About 16 MiB are used."""
    from twopart.encoder.records import fit_records

    level, listed = Options(effort=effort).effort, _listed("samples", samples)
    glimpsed = [len(packed(own).data) for own in listed[:: len(listed) // 64 + 1]]
    size = sum(glimpsed) // max(len(glimpsed), 1)
    chosen = [
        packed(own)
        for own in listed[:: (size + _RECORD_SPACING) * len(listed) // _FITTED_BYTES + 1]
    ]
    chosen = [source for source in chosen if source.n_bits]
    if not chosen:
        raise InputError("samples must hold at least one record that is not empty")
    n_bits = Counter(source.n_bits for source in chosen).most_common(1)[0][0]
    within("the length of a record in bits", n_bits, MAX_RECORD_BITS)
    usual = next(source for source in chosen if source.n_bits == n_bits)
    if not all(_alike(source.content, usual.content) for source in chosen):
        raise InputError("samples must be of one kind; arrays may differ only in their first axis")
    same = [source for source in chosen if source.n_bits == n_bits]
    used = same if 2 * len(same) > len(chosen) else chosen
    pipeline = fit_records([source.data for source in used], usual.content, level)
    return Model(save_model(usual.content, n_bits, pipeline))
