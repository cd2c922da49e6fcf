"""The one-stream Bernoulli code, slow and obvious: exact intervals in Python integers."""


def interval(bits, one, whole):
    """The string's interval as (low, width, scale); P(1) = one/whole, ones at the bottom."""
    low, width, scale = 0, 1, 1
    for bit in bits:
        low = low * whole + (0 if bit else width * one)
        width *= one if bit else whole - one
        scale *= whole
    return low, width, scale


def encode(bits, one, whole):
    """The shortest string of digits all of whose continuations lie in the interval."""
    low, width, scale = interval(bits, one, whole)
    length = 0
    while True:
        value = -(-(low << length) // scale)
        if (value + 1) * scale <= (low + width) << length:
            return [value >> place & 1 for place in reversed(range(length))]
        length += 1


def decode(code, n_bits, one, whole):
    point, scale = int("0" + "".join(map(str, code)), 2), 1 << len(code)
    bits = []
    for _ in range(n_bits):
        bits.append(int(point * whole < one * scale))
        if bits[-1]:
            point, scale = point * whole, scale * one
        else:
            point, scale = point * whole - one * scale, scale * (whole - one)
    return bits
