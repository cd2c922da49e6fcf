"""Refusals, fields of bytes, and a note of which paths the decoder has taken."""

import xxhash

paths_taken = set()
saw = paths_taken.add


class Refused(Exception):
    """The input holds a value that the format does not allow."""


def require(condition, rule):
    if not condition:
        raise Refused(rule)


def xxh3(data, seed):
    return xxhash.xxh3_64_intdigest(data, seed)


def pack(bits):
    """Bytes from bits, most significant first, padded with zeros."""
    padded = bits + [0] * (-len(bits) % 8)
    return bytes(number(padded[i : i + 8]) for i in range(0, len(padded), 8))


def number(bits):
    """The integer whose binary digits these are, highest first."""
    value = 0
    for bit in bits:
        value = 2 * value + bit
    return value


def digits(value, count):
    """The lowest `count` binary digits of a value, highest first."""
    return [value >> place & 1 for place in reversed(range(count))]


def signed(value):
    return -(value + 1) // 2 if value % 2 else value // 2


class Fields:
    """Reads fields from the front of some bytes."""

    def __init__(self, data):
        self.data = bytes(data)
        self.position = 0

    def left(self):
        return len(self.data) - self.position

    def since(self, mark):
        return self.data[mark : self.position]

    def take(self, count):
        require(0 <= count <= self.left(), "a field lies within the data")
        self.position += count
        return self.since(self.position - count)

    def rest(self):
        return self.take(self.left())

    def integer(self, size, order="little"):
        return int.from_bytes(self.take(size), order)

    def varint(self):
        value = 0
        for place in range(9):
            byte = self.integer(1)
            value += (byte & 127) << 7 * place
            if byte < 128:
                require(byte or not place, "a varint does not end with 0")
                return value
        raise Refused("a varint has at most 9 bytes")


def from_ordinal(value, order, width):
    top = 2 ** (width - 1)
    by_order = value, value ^ top, value ^ (top if value >= top else 2 * top - 1)
    return (*by_order, value // 2 + value % 2 * top)[order]


class Stage:
    """Reads its parameters on creation, for a stream of one kind of element."""

    outputs = ()
    suits_records = True

    def __init__(self, stream, width, little_endian):
        self.width, self.little_endian = width, little_endian

    def read_side(self, stream, length):
        """(its side information, the length of each branch). A record has no `stream`."""
        return None, length
