"""Segments of whole elements: tosses, and the categorical code."""

from . import levels
from .adaptive import read_bytes
from .basics import Fields, pack, require, saw
from .bernoulli import read_bernoulli
from .exact import Stream, column
from .numeric import numbers


class Layout:
    def __init__(self, payload, length, padding):
        fields = Fields(payload)
        self.size, head = fields.varint(), fields.varint()
        require(self.size <= 2**16 and head <= min(2**18, length), "the limits on a layout")
        require(not (padding if self.size else head), "bits have no head, and elements no padding")
        self.n, tail = divmod(length - head, self.size) if self.size else (8 * length - padding, 0)
        loose = b""
        if head + tail:
            saw("elements: loose bytes")
            loose = read_bytes(fields.take(fields.varint()), head + tail, 8)
        self.head, self.tail, self.rest = loose[:head], loose[head:], fields.rest()

    def alphabet(self, stream, count):
        size = self.size or 1
        require(count * size <= 2**22, "an alphabet has at most 4 MiB")
        changes = column(stream, count * size, [place % 8 for place in range(size)] * count)
        require(all(own < 256 for own in changes), "a change is a byte")
        symbols = [bytes(size)]
        for first in range(0, len(changes), size):
            symbols.append(bytes((a + changes[first + i]) % 256 for i, a in enumerate(symbols[-1])))
        return symbols[1:]

    def joined(self, elements):
        joined = b"".join(elements)
        return self.head + joined + self.tail if self.size else pack(list(joined))


def read_tosses(payload, length, padding):
    layout = Layout(payload, length, padding)
    require(layout.size, "tosses are whole bytes")
    stream = Stream(layout.rest)
    stream.start_side_information(length)
    (variant,) = numbers(stream, 7)
    alphabet = [bytes(layout.size), *layout.alphabet(stream, 1)]
    bits = read_bernoulli(layout.rest[stream.end_in_bytes() :], layout.n, variant)
    return layout.joined(alphabet[bit] for bit in bits)


def read_symbols(payload, length, padding):
    layout = Layout(payload, length, padding)
    stream = Stream(layout.rest)
    stream.start_side_information(length)
    is_jeffreys, given = numbers(stream, 1, 2**32)
    (size,) = numbers(stream, 2**16)
    alphabet = layout.alphabet(stream, size)
    require(min(layout.n, 1) <= size <= layout.n, "there are no more symbols than elements")
    require(layout.size or all(own[0] < 2 for own in alphabet), "a bit is 0 or 1")
    fields, held, chances = Fields(layout.rest[stream.end_in_bytes() :]), [], {}

    def read_splits(first, stop, n):
        if stop - first > 1:
            bins, k = given or levels.default_bins(n), 0
            for _ in range((bins - 1).bit_length()):
                held.extend([] if held else map(int, f"{fields.integer(1):08b}"))
                k = 2 * k + held.pop(0)
            level = (levels.jeffreys if is_jeffreys else levels.uniform)(k + 1, bins)
            middle, upper = (first + stop) // 2, int(n * level)
            chances[middle] = levels.scaled(level, 64)
            read_splits(first, middle, n - upper)
            read_splits(middle, stop, upper)

    read_splits(0, size, layout.n)
    body, elements = Stream(fields.rest()), []
    for _ in range(layout.n):
        first, stop = 0, size
        while stop - first > 1:
            middle = (first + stop) // 2
            first, stop = (middle, stop) if body.bit(chances[middle]) else (first, middle)
        elements.append(alphabet[first])
    body.end_of_data()
    return layout.joined(elements)
