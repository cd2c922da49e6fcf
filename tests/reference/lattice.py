"""Lattices and fixed point: the transforms from integers to other numbers."""

from .basics import Stage, require, saw, signed
from .exact import ascending, column
from .transforms import wrapped

FLOATS = {16: (10, 15), 32: (23, 127), 64: (52, 1023)}
"""The bits of the fraction, and the exponent's bias."""


def float_of(number, exponent, width):
    """The bits of number · 2^exponent, rounded to nearest, ties to even."""
    (fraction, bias), size = FLOATS[width], abs(number)
    if not number:
        return 0
    digits, rest = divmod(size << fraction + 1, 2 ** size.bit_length())
    digits += 2 * rest + digits % 2 > 2 ** size.bit_length()
    bits = digits + (exponent + size.bit_length() - 2 + bias << fraction)
    return bits % 2**width ^ (number < 0) << width - 1


def widened(bits, narrow, width):
    (few, small), (fraction, bias) = FLOATS[narrow], FLOATS[width]
    sign, rest = divmod(bits, 2 ** (narrow - 1))
    exponent, digits = divmod(rest, 2**few)
    if exponent > 2 * small:
        wide = (2 * bias + 1 << fraction) + (digits << fraction - few)
    else:
        wide = float_of(digits + 2**few * (exponent > 0), max(exponent, 1) - small - few, width)
    return wide + (sign << width - 1)


def listed(stream, count, length, each=1):
    places = ascending(column(stream, count))
    require(all(place < length for place in places), "a listed place is there")
    words = column(stream, count * each, list(range(each)) * count)
    return {place: words[each * i : each * (i + 1)] for i, place in enumerate(places)}


class Lattice(Stage):
    def __init__(self, stream, width, little_endian):
        self.width, (self.kind, self.signed, log_size, has_fill) = width, column(stream, 4)
        require(self.kind <= 2 and log_size <= 3, "a lattice has a kind and a width")
        require(max(self.signed, has_fill) <= 1, "flags are 0 or 1")
        self.index_width, words = 8 * 2**log_size, column(stream, (2, 5, 0)[self.kind] + has_fill)
        self.fill, self.grid = words.pop() if has_fill else None, words
        require(self.index_width <= width and (self.fill or 0) < 2**width, "both fit an element")
        require(not self.kind or width >= 32, "floats have 32 or 64 bits")
        require(self.kind != 1 or words[0] < 4096, "an exponent is under 4096")
        require(self.kind != 2 or 8 < self.index_width < width, "a narrow float is narrower")
        self.outputs = [(self.index_width, log_size > 0)]

    def read_side(self, stream, length):
        changes, amendments, exceptions = column(stream, 3) if stream else (0, 0, 0)
        table = 2**self.index_width * (self.index_width <= 16)
        require(changes <= min(length, 4096) and exceptions <= length, "lists are not too long")
        require(amendments <= table * (not changes), "only one grid's narrow indices are amended")
        grids = listed(stream, changes, length, len(self.grid))
        return (
            grids,
            listed(stream, amendments, table),
            listed(stream, exceptions, length),
        ), length

    def element(self, index, grid):
        hole = 2 ** (self.index_width - 1) if self.signed else 2**self.index_width - 1
        if self.fill is not None and index == hole:
            return self.fill
        saw(f"lattice: kind {self.kind}")
        k = wrapped(index, self.index_width if self.signed else 64)
        if self.kind == 0:
            return (grid[1] + k * grid[0]) % 2**self.width
        if self.kind == 2:
            return widened(index, self.index_width, self.width)
        number = wrapped(k * (grid[1] + (grid[2] << 64)) + grid[3] + (grid[4] << 64), 128)
        return float_of(number, grid[0] - 2048, self.width)

    def corrected(self, value, word):
        top = 2 ** (self.width - 1)
        turned = (2 * value + value // top + signed(word)) % (2 * top)
        return turned // 2 + turned % 2 * top

    def undo(self, side, elements, history):
        (grids, amendments, exceptions), grid, values = side, self.grid, []
        for place, index in enumerate(elements):
            grid = grids.get(place, grid)
            value = self.corrected(self.element(index, grid), *amendments.get(index, [0]))
            values.append(self.corrected(value, *exceptions.get(place, [0])))
        return values


class FixedPoint(Stage):
    suits_records = False

    def __init__(self, stream, width, little_endian):
        self.width, (has_fill,) = width, column(stream, 1)
        require(width >= 32 and has_fill <= 1, "floats have 32 or 64 bits")
        self.fill = sum(column(stream, has_fill))
        require(self.fill < 2**width, "the fill value is an element")
        self.outputs = [(width, True), (8, False)]

    def read_side(self, stream, length):
        top, size = column(stream, 2)
        require(top < 2048 and size <= 8 * length, "the exponent and the size are in range")
        return top, length, size + 8

    def undo(self, top, numbers, rest, history):
        fraction, bits, used, values = FLOATS[self.width][0], int.from_bytes(rest, "little"), 0, []
        for number in (wrapped(own, self.width) for own in numbers):
            digits = max(number, ~number)
            below = fraction + 1 - digits.bit_length()
            count = self.width if number == -1 else below if digits and below >= 0 else 0
            low, used = (bits >> used) % 2**count, used + count
            if not digits or below < 0:
                values.append(self.fill if digits else low)
                continue
            value = (digits << below) + low + (top - below - 1 << fraction)
            values.append((value + ((number < 0) << self.width - 1)) % 2**self.width)
        require(-(-used // 8) == len(rest) - 8, "the low bits are all used")
        return values
