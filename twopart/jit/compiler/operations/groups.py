"""The LLVM code behind the operations of `twopart.jit.groups`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.types import int64, uint16, uint32, uint64

from twopart.jit.compiler.operations.emit import Emitter, operation
from twopart.jit.compiler.operations.vectors import VectorType, flags_of, resize, shuffle, spread
from twopart.jit.groups import GROUP, TILE

_I1, _I8, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
_SHORTS, _INTS = VectorType(uint16, GROUP), VectorType(uint32, GROUP)


def _name(vector: Any) -> str:
    return f"v{vector.count}i{vector.element.width}"


def _load(e: Emitter, array: Any, index: Any, count: int) -> Any:
    kind = VectorType(e.types[0].dtype, count).llvm
    return e.ir.load(e.address(array, index, kind, count * kind.element.width // 8), align=1)


@operation(lambda array, index: VectorType(array.dtype, GROUP), None, int64)
def load_group(e: Emitter, array: Any, index: Any) -> Any:
    return _load(e, array, index, GROUP)


@operation(lambda array, index: VectorType(array.dtype, TILE), None, int64)
def load_row(e: Emitter, array: Any, index: Any) -> Any:
    """One row of a tile."""
    return _load(e, array, index, TILE)


@operation(lambda scalar: VectorType(scalar, GROUP), None)
def splat_group(e: Emitter, scalar: Any) -> Any:
    return spread(e.ir, scalar, VectorType(e.types[0], GROUP).llvm)


@operation(lambda vector, like: VectorType(like.dtype, vector.count), None, None)
def cast(e: Emitter, vector: Any, like: Any) -> Any:
    """Cut or zero-extended to the dtype of `like`, which is an array or a vector."""
    return resize(e.ir, vector, VectorType(e.types[1].dtype, vector.type.count).llvm)


@operation(_INTS, None)
def ints(e: Emitter, vector: Any) -> Any:
    """Cut or zero-extended to 32 bits."""
    return resize(e.ir, vector, _INTS.llvm)


@operation(_SHORTS, None)
def shorts(e: Emitter, vector: Any) -> Any:
    """Cut to 16 bits."""
    return resize(e.ir, vector, _SHORTS.llvm)


@operation(lambda vector, shift: vector, None, None)
def signed_shift(e: Emitter, vector: Any, shift: Any) -> Any:
    """`>>` of two's complement numbers."""
    return e.ir.ashr(vector, spread(e.ir, shift, vector.type))


@operation(lambda vector: vector, None)
def reverse_bytes(e: Emitter, vector: Any) -> Any:
    return e.call(f"llvm.bswap.{_name(vector.type)}", vector.type, vector)


@operation(_INTS, None)
def bit_length(e: Emitter, vector: Any) -> Any:
    zeros = e.call(f"llvm.ctlz.{_name(vector.type)}", vector.type, vector, _I1(0))
    width = _INTS.llvm([vector.type.element.width] * GROUP)
    return e.ir.sub(width, resize(e.ir, zeros, _INTS.llvm))


@operation(_INTS, _INTS, _INTS)
def divide(e: Emitter, a: Any, b: Any) -> Any:
    """⌊a / b⌋, if that is under 2³¹. In doubles it never rounds up to the next integer."""
    doubles = ir.VectorType(ir.DoubleType(), GROUP)
    return e.ir.fptosi(e.ir.fdiv(e.ir.uitofp(a, doubles), e.ir.sitofp(b, doubles)), a.type)


@operation(_INTS, None, None)
def look_up_byte(e: Emitter, table: Any, index: Any) -> Any:
    """`table[index]`, for a table of 256 bytes."""
    narrow = resize(e.ir, index, ir.VectorType(_I8, GROUP))

    def by_shuffles(span: int, pick: Callable[[int], Any]) -> Any:
        """`pick(first)` looks up each index in the `span` bytes of the table from `first`."""
        picked = [pick(first) for first in range(0, 256, span)]
        while len(picked) > 1:
            bit = e.ir.and_(narrow, narrow.type([span] * GROUP))
            is_set = e.ir.icmp_unsigned("!=", bit, narrow.type(None))
            pairs = zip(picked[::2], picked[1::2], strict=True)
            picked, span = [e.ir.select(is_set, odd, even) for even, odd in pairs], 2 * span
        return picked[0]

    def from_two_registers(first: int) -> Any:
        wide = shuffle(e.ir, narrow, narrow, range(64))
        low, high = (_load(e, table, _I64(first + half), 64) for half in (0, 64))
        found = e.call("llvm.x86.avx512.vpermi2var.qi.512", wide.type, low, wide, high)
        return shuffle(e.ir, found, found, range(GROUP))

    def from_16_bytes(first: int) -> Any:
        row, low_bits = (
            _load(e, table, _I64(first), 16),
            e.ir.and_(narrow, narrow.type([15] * GROUP)),
        )
        twice = shuffle(e.ir, row, row, range(GROUP))
        return e.call("llvm.x86.avx2.pshuf.b", narrow.type, twice, low_bits)

    def lane_by_lane() -> Any:
        found = narrow
        for lane in map(_I32, range(GROUP)):
            own = e.ir.zext(e.ir.extract_element(narrow, lane), _I64)
            found = e.ir.insert_element(found, e.ir.load(e.address(table, own, _I8, 1)), lane)
        return found

    found = e.by_level(
        avx512=lambda: by_shuffles(128, from_two_registers),
        avx2=lambda: by_shuffles(16, from_16_bytes),
        otherwise=lane_by_lane,
    )
    return resize(e.ir, found, _INTS.llvm)


@operation(types.void, None, int64, int64, int64, int64)
def transpose(e: Emitter, array: Any, source: Any, step: Any, target: Any, new_step: Any) -> None:
    """Transpose a tile within `array`, from `source` to `target`.

    Rows are `step` apart at the source, and `new_step` apart at the target.
    """

    def place(first: Any, apart: Any, row: int) -> Any:
        return e.ir.add(first, e.ir.mul(apart, _I64(row)))

    rows = [_load(e, array, place(source, step, row), TILE) for row in range(TILE)]
    # Each round swaps one bit of the row's number with the same bit of the column's.
    for bit in (1, 2, 4, 8):
        low = [column ^ (bit | TILE) if column & bit else column for column in range(TILE)]
        for row in (row for row in range(TILE) if not row & bit):
            pair = rows[row], rows[row | bit]
            rows[row] = shuffle(e.ir, *pair, low)
            rows[row | bit] = shuffle(e.ir, *pair, [own | bit for own in low])
    for row, vector in enumerate(rows):
        size = TILE * vector.type.element.width // 8
        e.ir.store(
            vector, e.address(array, place(target, new_step, row), vector.type, size), align=1
        )


@operation(lambda data, index, size, mask, row: row, None, int64, int64, uint64, None)
def read_elements(e: Emitter, data: Any, index: Any, size: Any, mask: Any, row: Any) -> Any:
    """`row`, with its masked lanes read from `data`'s elements of `size` bytes, from `index` on."""

    def read(kind: Any, address: Any, flags: Any) -> Any:
        if flags is None:
            return resize(e.ir, e.ir.load(address, align=1), row.type)
        name = f"llvm.masked.load.{_name(kind)}.p0"
        found = e.call(name, kind, address, _I32(1), flags, kind(None))
        return e.ir.select(flags, resize(e.ir, found, row.type), row)

    return _for_each_size(e, data, index, size, mask, row, read)


@operation(lambda data, index, size, mask, row: row, None, int64, int64, uint64, None)
def write_elements(e: Emitter, data: Any, index: Any, size: Any, mask: Any, row: Any) -> Any:
    """Mirror of `read_elements`. Returns `row`."""

    def write(kind: Any, address: Any, flags: Any) -> Any:
        narrow = resize(e.ir, row, kind)
        if flags is None:
            e.ir.store(narrow, address, align=1)
        else:
            name = f"llvm.masked.store.{_name(kind)}.p0"
            e.call(name, ir.VoidType(), narrow, address, _I32(1), flags)
        return row

    return _for_each_size(e, data, index, size, mask, row, write)


def _for_each_size(
    e: Emitter, data: Any, index: Any, size: Any, mask: Any, row: Any, move: Any
) -> Any:
    """Branch on the size, and on whether the mask is full: a masked move is slow on most CPUs."""
    sizes = (8,) if row.type.element.width == 64 else (1, 2, 4)
    lowest = e.ir.cttz(mask, _I1(0))
    for lane in (lowest, e.ir.sub(_I64(63), e.ir.ctlz(mask, _I1(0)))):
        e.address(data, e.ir.mul(e.ir.add(index, lane), size), _I8, 1)  # Only to check the bounds.
    view = e.context.make_array(e.types[0])(e.context, e.ir, data)
    address = e.ir.gep(view.data, [e.ir.mul(index, size)])
    is_partial = e.ir.zext(e.ir.icmp_unsigned("!=", mask, _I64((1 << TILE) - 1)), _I64)
    after = e.ir.append_basic_block()
    blocks = {2 * own + part: e.ir.append_basic_block() for own in sizes for part in (0, 1)}
    switch = e.ir.switch(e.ir.add(e.ir.add(size, size), is_partial), blocks[2 * sizes[0] + 1])
    with e.ir.goto_block(after):
        result = e.ir.phi(row.type)
    for case, block in blocks.items():
        switch.add_case(_I64(case), block)
        e.ir.position_at_end(block)
        kind = ir.VectorType(ir.IntType(8 * (case // 2)), TILE)
        flags = flags_of(e.ir, mask, TILE) if case % 2 else None
        result.add_incoming(move(kind, e.ir.bitcast(address, kind.as_pointer()), flags), e.ir.block)
        e.ir.branch(after)
    e.ir.position_at_end(after)
    return result
