"""The LLVM code behind the operations of `twopart.jit.words`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.types import boolean, int64, uint64

from twopart.jit.compiler.operations.emit import Emitter, operation
from twopart.jit.words import ONE, ZERO, u64

_I1, _I64, _I128 = ir.IntType(1), ir.IntType(64), ir.IntType(128)


@operation(uint64, uint64, uint64)
def mulhi(e: Emitter, a: Any, b: Any) -> Any:
    """⌊a·b / 2⁶⁴⌋."""
    product = e.ir.mul(e.ir.zext(a, _I128), e.ir.zext(b, _I128))
    return e.ir.trunc(e.ir.lshr(product, _I128(64)), _I64)


@operation(int64, uint64)
def leading_zeros(e: Emitter, word: Any) -> Any:
    return e.ir.ctlz(word, _I1(0))


@operation(int64, uint64)
def trailing_zeros(e: Emitter, word: Any) -> Any:
    return e.ir.cttz(word, _I1(0))


@operation(int64, uint64)
def popcount(e: Emitter, word: Any) -> Any:
    return e.ir.ctpop(word)


@operation(uint64, uint64)
def byteswap(e: Emitter, word: Any) -> Any:
    return e.ir.bswap(word)


@operation(uint64, uint64, uint64, int64)
def funnel(e: Emitter, high: Any, low: Any, shift: Any) -> Any:
    """The top word of high‖low after a left shift by `shift` mod 64."""
    return e.call("llvm.fshl.i64", _I64, high, low, shift)


@operation(lambda condition, a, b: a, boolean, None, None)
def choose(e: Emitter, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, marked as unpredictable so that it stays free of branches."""
    chosen = e.ir.select(condition, a, b)
    chosen.set_metadata("unpredictable", e.ir.module.add_metadata([]))
    return chosen


@operation(uint64, uint64, uint64)
def extract_bits(e: Emitter, word: Any, mask: Any) -> Any:
    """The bits of `word` under `mask`, packed towards bit 0."""

    def portable(word: Any, mask: Any) -> Any:
        packed, place = ZERO, ONE
        while mask:
            packed |= place * u64((word & mask & ~(mask - ONE)) != ZERO)
            mask &= mask - ONE
            place <<= 1
        return packed

    return e.by_level(
        avx2=lambda: e.call("llvm.x86.bmi.pext.64", _I64, word, mask),
        otherwise=lambda: e.context.compile_internal(
            e.ir, portable, uint64(uint64, uint64), (word, mask)
        ),
    )


@operation(uint64, None, int64)
def load_word(e: Emitter, array: Any, index: Any) -> Any:
    """The 8 bytes at an element, little-endian."""
    return e.ir.load(e.address(array, index, _I64, 8), align=1)


@operation(uint64, None, int64, int64)
def load_unsigned(e: Emitter, array: Any, index: Any, size: Any) -> Any:
    """The little-endian integer of 1, 2, 4 or 8 bytes at an element."""
    after = e.ir.append_basic_block()
    blocks = {count: e.ir.append_basic_block() for count in (1, 2, 4, 8)}
    switch = e.ir.switch(size, blocks[8])
    with e.ir.goto_block(after):
        value = e.ir.phi(_I64)
    for count, block in blocks.items():
        if count < 8:
            switch.add_case(_I64(count), block)
        e.ir.position_at_end(block)
        loaded = e.ir.load(e.address(array, index, ir.IntType(8 * count), count), align=1)
        value.add_incoming(e.ir.zext(loaded, _I64), e.ir.block)
        e.ir.branch(after)
    e.ir.position_at_end(after)
    return value


@operation(types.void, None, int64, uint64)
def store_word(e: Emitter, array: Any, index: Any, word: Any) -> None:
    e.ir.store(word, e.address(array, index, _I64, 8), align=1)


@operation(lambda array, index: array.dtype, None, int64)
def at(e: Emitter, array: Any, index: Any) -> Any:
    """`array[index]` without the test for a negative index."""
    dtype = e.types[0].dtype
    return e.ir.load(e.address(array, index, e.context.get_data_type(dtype), 1), align=1)


@operation(types.void, None, int64, None)
def put(e: Emitter, array: Any, index: Any, value: Any) -> None:
    """`array[index] = value` without the test for a negative index."""
    value = e.context.cast(e.ir, value, e.types[2], e.types[0].dtype)
    e.ir.store(value, e.address(array, index, value.type, 1), align=1)


@operation(types.void, None, int64)
def prefetch(e: Emitter, array: Any, index: Any) -> None:
    """Start to fetch an element's cache line. It need not exist."""
    data = e.context.make_array(e.types[0])(e.context, e.ir, array).data
    # For reading, to be kept in all caches, and of data rather than code.
    e.call(
        "llvm.prefetch.p0", ir.VoidType(), e.ir.gep(data, [index]), *map(ir.IntType(32), (0, 3, 1))
    )


@operation(int64, None)
def item_size(e: Emitter, array: Any) -> Any:
    """As a constant, which `array.itemsize` is not."""
    return _I64(e.types[0].dtype.bitwidth // 8)


@operation(lambda array: array.dtype, None)
def own_copy(e: Emitter, array: Any) -> Any:
    """An array's first record. No store changes the copy, so its fields can stay in registers."""
    record = e.context.get_data_type(e.types[0].dtype)
    copy = cgutils.alloca_once(e.ir, record)
    size = _I64(e.types[0].dtype.size)
    cgutils.raw_memcpy(
        e.ir, copy, e.context.make_array(e.types[0])(e.context, e.ir, array).data, size, 1
    )
    return copy


@operation(types.int32, types.float32)
def bits_of_float(e: Emitter, value: Any) -> Any:
    return e.ir.bitcast(value, ir.IntType(32))


@operation(types.float32, types.int32)
def float_of_bits(e: Emitter, bits: Any) -> Any:
    return e.ir.bitcast(bits, ir.FloatType())


@operation(types.void, None, int64, None, int64)
def copy_pair(e: Emitter, source: Any, index: Any, out: Any, place: Any) -> None:
    """Two items, as one, to an array of the same type."""
    pair = ir.IntType(2 * e.types[0].dtype.bitwidth)
    value = e.ir.load(e.address(source, index, pair, pair.width // 8), align=1)
    e.ir.store(value, e.address(out, place, pair, pair.width // 8), align=1)
