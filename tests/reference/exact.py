"""The exact coder: one stream, and the gaps and columns that are read from it."""

import math
from collections import defaultdict

from .basics import require, saw
from .levels import scaled


class Stream:
    def __init__(self, data, literal_bits=0):
        self.data = data
        self.values_left = math.inf
        self.literal = self.window(0) >> 64 - literal_bits
        self.position, used = divmod(literal_bits, 8)
        self.code = self.window(self.position) % 2 ** (64 - used)
        self.span = 2 ** (64 - used) if used else 2**64 - 1

    def start_pipeline(self, extent):
        self.values_left = 16 * extent + 4096

    def start_side_information(self, size):
        self.values_left = size + 4096

    def window(self, position):
        return int.from_bytes(self.data[position : position + 8].ljust(8, b"\0"), "big")

    def narrow(self, start, width):
        self.code -= start
        self.span = width
        require(self.code < self.span, "the code lies within the span")
        while self.span < 2**56:
            self.position += 1
            self.code = 256 * self.code + self.window(self.position) % 256
            self.span *= 256
        require(self.position <= len(self.data), "a stream lies within its data")

    def bit(self, p):
        split = ((self.span - 1) * p >> 64) + 1
        if self.code < split:
            self.narrow(0, split)
            return 1
        self.narrow(split, self.span - split)
        return 0

    def end(self):
        """The stream's length in bits, once its last symbol has been read."""
        low = (self.window(self.position) - self.code) % 2**64
        kept = 0
        if (low, self.span) != (0, 2**64 - 1):
            for kept in range(1, 65):
                block = 2 ** (64 - kept)
                offset = -low % block
                if offset + block <= self.span:
                    break
            require(offset <= self.code < offset + block, "a stream ends as an encoder ends it")
        length = 8 * self.position + kept
        require(length <= 8 * len(self.data), "a stream lies within its data")
        return length

    def end_in_bytes(self):
        return -(-self.end() // 8)

    def end_of_data(self):
        require(self.end_in_bytes() == len(self.data), "nothing is left over after a stream")


class Gaps:
    """The distances between events of probability r."""

    def __init__(self, r):
        self.q = [scaled(1 - r, 128)]
        while len(self.q) <= 40:
            self.q.append(self.q[-1] ** 2 >> 128)
        self.d = [q * 2**64 // (q + 2**128) for q in self.q]
        self.order = min(40, (2 // r).bit_length() - 1)

    def step(self, stream, m):
        """(places without an event, whether a place with one follows them)."""
        if stream.bit(self.q[m] >> 64):
            saw("gaps: no event")
            return 2**m, False
        saw("gaps: event")
        return sum(stream.bit(self.d[j]) << j for j in reversed(range(m))), True


def column(stream, length, contexts=None):
    if length:  # A record has no stream, and only empty columns.
        stream.values_left -= length
        require(stream.values_left >= 0, "the limit on the values in part one")
    counts = defaultdict(lambda: (0, 0))

    def learned(*key):
        z, o = counts[key]
        bit = stream.bit((((2 * o + 1) << 31) // (z + o + 1)) << 32)
        z, o = z + 1 - bit, o + bit
        if z + o == 1024:
            saw("column: counts halved")
            z, o = z // 2, o // 2
        counts[key] = z, o
        return bit

    def value(context):
        b = 0
        while b < 64 and learned(context, b, 0):
            b += 1
        if b == 64:
            saw("column: 64 bits")
        v = min(b, 1)
        for place in range(b - 1):
            v = 2 * v + (learned(context, b, v) if place < 5 else stream.bit(2**63))
        return v

    return [value(contexts[i] if contexts else 0) for i in range(length)]


def ascending(distances, before=-1):
    values = []
    for distance in distances:
        before += distance + 1
        values.append(before)
    return values
