"""The vector type, and the LLVM code behind the operations of `twopart.jit.vectors`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.types import int64, uint16, uint64

from twopart.jit.compiler.operations.emit import Emitter, operation

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = 0) -> None:
        self.dtype, self.count = dtype, count or 512 // dtype.bitwidth
        self.llvm = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        super().__init__(f"vector({dtype}, {self.count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


_SHORTS = VectorType(uint16)


def resize(builder: Any, value: Any, to: Any) -> Any:
    """Truncate or zero-extend an integer, or each lane of a vector."""
    have, want = (getattr(kind, "element", kind).width for kind in (value.type, to))
    return builder.trunc(value, to) if have > want else builder.zext(value, to)


def shuffle(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(list(lanes)))


def spread(builder: Any, value: Any, vector: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(vector(None), resize(builder, value, vector.element), _I32(0))
    return shuffle(builder, first, first, [0] * vector.count)


def flags_of(builder: Any, mask: Any, count: int) -> Any:
    bits = resize(builder, mask, ir.IntType(count))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), count))


def _define(function: Any, emit: Callable[[Any, Any, Any], Any], result: Any = None) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, _: Any) -> Any:
            return (result or given[0])(*given) if isinstance(given[0], VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], spread(builder, values[1], values[0].type))

    infer_global(function)(Typing)
    lower_builtin(function, VectorType, types.Any)(lower)


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        flags = builder.icmp_unsigned(sign, a, b)
        return resize(builder, builder.bitcast(flags, ir.IntType(a.type.count)), _I64)

    return emit


_INSTRUCTIONS = {"lshift": "shl", "rshift": "lshr", "and": "and_", "or": "or_"}
for _name in ("add", "sub", "mul", "xor", *_INSTRUCTIONS):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), getattr(ir.IRBuilder, _INSTRUCTIONS.get(_name, _name)))
for _function, _sign in ((operator.lt, "<"), (operator.gt, ">"), (operator.ne, "!=")):
    _define(_function, _comparison(_sign), uint64)


@operation(lambda array, index: VectorType(array.dtype), None, int64)
def load(e: Emitter, array: Any, index: Any) -> Any:
    """64 bytes of `array`, from an element on."""
    return e.ir.load(e.address(array, index, VectorType(e.types[0].dtype).llvm, 64), align=1)


@operation(VectorType(uint64), None, int64)
def load_words(e: Emitter, array: Any, index: Any) -> Any:
    """The same 64 bytes as eight little-endian words."""
    return e.ir.load(e.address(array, index, ir.VectorType(_I64, 8), 64), align=1)


@operation(VectorType(uint64), None, int64)
def widen(e: Emitter, octets: Any, index: Any) -> Any:
    """The eight bytes at an element, as eight words."""
    narrow = e.ir.load(e.address(octets, index, ir.VectorType(_I8, 8), 8), align=1)
    return e.ir.zext(narrow, ir.VectorType(_I64, 8))


@operation(VectorType(uint64), None, int64, int64)
def load_shares(e: Emitter, floats: Any, index: Any, count: Any) -> Any:
    """Up to eight `floats` as integers in units of 2⁻⁶¹. Lanes from `count` on are 0.

    A float outside [0, 1], or a NaN, is read as 2.0, so that no valid sum can include it.
    """
    size = e.types[0].dtype.bitwidth
    kind, words = (
        ir.VectorType(ir.FloatType() if size == 32 else ir.DoubleType(), 8),
        ir.VectorType(_I64, 8),
    )
    wanted = e.ir.icmp_signed("<", words(list(range(8))), spread(e.ir, count, words))
    first = e.address(floats, index, kind, 1)
    own = e.call(f"llvm.masked.load.v8f{size}.p0", kind, first, _I32(1), wanted, kind([0.0] * 8))
    bounds = (
        e.ir.fcmp_ordered(sign, own, kind([end] * 8)) for sign, end in ((">=", 0.0), ("<=", 1.0))
    )
    own = e.ir.select(e.ir.and_(*bounds), own, kind([2.0] * 8))
    return e.ir.fptosi(e.ir.fmul(own, kind([2.0**61] * 8)), words)


@operation(lambda vector: vector, None)
def running_sum(e: Emitter, vector: Any) -> Any:
    count, step = vector.type.count, 1
    while step < count:
        earlier = shuffle(e.ir, vector.type(None), vector, range(count - step, 2 * count - step))
        vector, step = e.ir.add(vector, earlier), 2 * step
    return vector


@operation(lambda vector: vector, None)
def splat_last(e: Emitter, vector: Any) -> Any:
    return shuffle(e.ir, vector, vector, [vector.type.count - 1] * vector.type.count)


@operation(types.void, None, int64, None)
def store(e: Emitter, array: Any, index: Any, vector: Any) -> None:
    size = vector.type.count * vector.type.element.width // 8
    e.ir.store(vector, e.address(array, index, vector.type, size), align=1)


@operation(VectorType, None)
def splat(e: Emitter, scalar: Any) -> Any:
    """A vector of the scalar's type."""
    return spread(e.ir, scalar, VectorType(e.types[0]).llvm)


@operation(lambda mask, a, b: a, uint64, None, None)
def where(e: Emitter, mask: Any, a: Any, b: Any) -> Any:
    return e.ir.select(flags_of(e.ir, mask, a.type.count), a, spread(e.ir, b, a.type))


@operation(lambda a, b: a, None, None)
def maximum(e: Emitter, a: Any, b: Any) -> Any:
    b = spread(e.ir, b, a.type)
    return e.ir.select(e.ir.icmp_unsigned(">", a, b), a, b)


@operation(lambda a, b: a, None, None)
def minimum(e: Emitter, a: Any, b: Any) -> Any:
    b = spread(e.ir, b, a.type)
    return e.ir.select(e.ir.icmp_unsigned("<", a, b), a, b)


# For each mask of four words, the order of their halves that puts the masked words first.
_FOURS = np.argsort(1 - ((np.arange(16)[:, None] >> np.arange(4)) & 1), axis=1, kind="stable")
_WORD_ORDERS = np.stack((2 * _FOURS, 2 * _FOURS + 1), axis=2).astype("<u4").tobytes()


@operation(types.void, None, int64, VectorType(uint64), uint64)
def pack_words(e: Emitter, array: Any, index: Any, vector: Any, mask: Any) -> None:
    """Store the masked words side by side. Overwrites up to eight items."""
    first = e.ir.bitcast(e.address(array, index, vector.type, 64), _I64.as_pointer())

    def store_after(lanes: int, value: Any) -> None:
        skipped = e.ir.ctpop(e.ir.and_(mask, _I64((1 << lanes) - 1)))
        e.ir.store(
            value, e.ir.bitcast(e.ir.gep(first, [skipped]), value.type.as_pointer()), align=1
        )

    def at_once() -> None:
        name, kind = "llvm.experimental.vector.compress.v8i64", vector.type
        store_after(0, e.call(name, kind, vector, flags_of(e.ir, mask, 8), kind(ir.Undefined)))

    def by_fours() -> None:
        halves = ir.VectorType(_I32, 8)
        orders = e.context.insert_const_bytes(e.ir.module, _WORD_ORDERS)
        for lane in (0, 4):
            four = e.ir.and_(e.ir.lshr(mask, _I64(lane)), _I64(15))
            order = e.ir.load(e.ir.gep(e.ir.bitcast(orders, halves.as_pointer()), [four]), align=1)
            words = e.ir.bitcast(shuffle(e.ir, vector, vector, range(lane, lane + 4)), halves)
            store_after(lane, e.call("llvm.x86.avx2.permd", halves, words, order))

    def one_by_one() -> None:
        for lane in range(8):
            store_after(lane, e.ir.extract_element(vector, _I32(lane)))

    e.by_level(avx512=at_once, avx2=by_fours, otherwise=one_by_one)


@operation(types.void, None, int64, int64, types.float64)
def add_multiple(e: Emitter, floats: Any, target: Any, source: Any, factor: Any) -> None:
    """Add to the eight doubles at `target` those at `source`, times `factor`."""
    kind = ir.VectorType(ir.DoubleType(), 8)
    to, origin = (e.address(floats, index, kind, 64) for index in (target, source))
    factors = shuffle(e.ir, e.ir.insert_element(kind(None), factor, _I32(0)), kind(None), [0] * 8)
    terms = e.ir.load(origin, align=1), factors, e.ir.load(to, align=1)
    e.ir.store(e.call("llvm.fmuladd.v8f64", kind, *terms), to, align=1)


@operation(_SHORTS, _SHORTS, _SHORTS)
def mulhi16(e: Emitter, a: Any, b: Any) -> Any:
    """⌊a·b / 2¹⁶⌋."""

    def widened() -> Any:
        wide = ir.VectorType(_I32, 32)
        product = e.ir.mul(e.ir.zext(a, wide), e.ir.zext(b, wide))
        return e.ir.trunc(e.ir.lshr(product, wide([16] * 32)), a.type)

    # LLVM finds the instruction only if it sees both operands widened, and not outside a loop.
    return e.by_level(
        avx512=lambda: e.call("llvm.x86.avx512.pmulhu.w.512", a.type, a, b), otherwise=widened
    )


@operation(_SHORTS, None, int64, _SHORTS)
def look_up(e: Emitter, table: Any, start: Any, index: Any) -> Any:
    """`table[start + index]`, for indices under 64."""
    first = e.address(table, start, _I16, 128)

    def permuted() -> Any:
        halves = e.ir.bitcast(first, index.type.as_pointer())
        low, high = (e.ir.load(e.ir.gep(halves, [_I32(half)]), align=1) for half in (0, 1))
        return e.call("llvm.x86.avx512.vpermi2var.hi.512", index.type, low, index, high)

    def lane_by_lane() -> Any:
        found = index
        for lane in map(_I32, range(32)):
            entry = e.ir.load(e.ir.gep(first, [e.ir.extract_element(index, lane)]))
            found = e.ir.insert_element(found, entry, lane)
        return found

    return e.by_level(avx512=permuted, otherwise=lane_by_lane)


# Without AVX-512, lanes are packed and unpacked eight at a time, by a shuffle from these tables.
_CHOSEN = (np.arange(256)[:, None] >> np.arange(8)) & 1
_PACK = np.argsort(1 - _CHOSEN, axis=1, kind="stable")
_UNPACK = np.cumsum(_CHOSEN, axis=1) - _CHOSEN


def _shuffle_bytes(e: Emitter, source: Any, order: Any) -> Any:
    def byte_by_byte() -> Any:
        result = source
        for place in map(_I32, range(16)):
            octet = e.ir.extract_element(source, e.ir.extract_element(order, place))
            result = e.ir.insert_element(result, octet, place)
        return result

    return e.by_level(
        avx2=lambda: e.call("llvm.x86.ssse3.pshuf.b.128", source.type, source, order),
        otherwise=byte_by_byte,
    )


def _eights(e: Emitter, table: Any, array: Any, index: Any, mask: Any) -> Any:
    """For each eight lanes: where its items are in `array`, and a function that shuffles it."""
    orders = np.stack((2 * table, 2 * table + 1), axis=2).astype(np.uint8).tobytes()
    rows = e.ir.bitcast(e.context.insert_const_bytes(e.ir.module, orders), _I8.as_pointer())
    octets, stored = ir.VectorType(_I8, 16), ir.IntType(e.types[0].dtype.bitwidth)
    for eight in range(4):
        own = e.ir.and_(e.ir.lshr(mask, _I64(8 * eight)), _I64(255))
        row = e.ir.bitcast(e.ir.gep(rows, [e.ir.shl(own, _I64(4))]), octets.as_pointer())

        def shuffled(shorts: Any, row: Any = row) -> Any:
            source, order = e.ir.bitcast(shorts, octets), e.ir.load(row, align=1)
            return e.ir.bitcast(_shuffle_bytes(e, source, order), shorts.type)

        yield e.address(array, index, ir.VectorType(stored, 8), stored.width), shuffled
        index = e.ir.add(index, e.ir.ctpop(own))


@operation(types.void, None, int64, _SHORTS, uint64)
def pack(e: Emitter, array: Any, index: Any, vector: Any, mask: Any) -> None:
    """Store the masked lanes side by side, cut to the array's type. Overwrites up to 32 items."""
    stored = ir.IntType(e.types[0].dtype.bitwidth)

    def at_once() -> None:
        name = "llvm.x86.avx512.mask.compress.v32i16"
        packed = e.call(name, vector.type, vector, vector, flags_of(e.ir, mask, 32))
        packed = resize(e.ir, packed, ir.VectorType(stored, 32))
        e.ir.store(packed, e.address(array, index, packed.type, 4 * stored.width), align=1)

    def by_eights() -> None:
        for eight, (place, shuffled) in enumerate(_eights(e, _PACK, array, index, mask)):
            packed = shuffled(shuffle(e.ir, vector, vector, range(8 * eight, 8 * eight + 8)))
            e.ir.store(resize(e.ir, packed, ir.VectorType(stored, 8)), place, align=1)

    e.by_level(avx512=at_once, otherwise=by_eights)


@operation(_SHORTS, None, int64, uint64)
def unpack(e: Emitter, array: Any, index: Any, mask: Any) -> Any:
    """Mirror of `pack`; unmasked lanes hold anything. Reads up to 32 items."""

    def at_once() -> Any:
        stored = ir.VectorType(ir.IntType(e.types[0].dtype.bitwidth), 32)
        items = e.ir.load(e.address(array, index, stored, 4 * stored.element.width), align=1)
        items = resize(e.ir, items, _SHORTS.llvm)
        name = "llvm.x86.avx512.mask.expand.v32i16"
        return e.call(name, items.type, items, items, flags_of(e.ir, mask, 32))

    def by_eights() -> Any:
        a, b, c, d = (
            shuffled(resize(e.ir, e.ir.load(place, align=1), ir.VectorType(_I16, 8)))
            for place, shuffled in _eights(e, _UNPACK, array, index, mask)
        )
        low, high = shuffle(e.ir, a, b, range(16)), shuffle(e.ir, c, d, range(16))
        return shuffle(e.ir, low, high, range(32))

    return e.by_level(avx512=at_once, otherwise=by_eights)
