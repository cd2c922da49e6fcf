"""Undoing the transforms."""

from .basics import digits, pack, require, saw, signed


def wrapped(value, width):
    """The value as a two's complement integer of that width."""
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def elements_to_bytes(elements, hypothesis):
    """Steps 1 to 3: prediction, palette, and the layout of elements in bytes."""
    if hypothesis.lags:
        elements = undo_prediction(elements, hypothesis)
    if colours := hypothesis.colours:
        saw(
            "palette: past the last colour"
            if max(elements, default=0) >= len(colours)
            else "palette"
        )
        elements = [colours[min(element, len(colours) - 1)] for element in elements]
    width = hypothesis.width
    order = "little" if hypothesis.little_endian else "big"
    saw(f"elements: {width} bits")
    if width >= 8:
        saw(f"elements: bytes, {order}")
        return b"".join(element.to_bytes(width // 8, order) for element in elements)
    saw(f"elements: parts of a byte, {order}")
    bits = []
    for start in range(0, len(elements), 8 // width):
        in_byte = elements[start : start + 8 // width]
        for element in reversed(in_byte) if order == "little" else in_byte:
            bits += digits(element, width)
    return pack(bits)


def undo_prediction(errors, hypothesis):
    saw("prediction: signed" if hypothesis.signed else "prediction: unsigned")
    if len(hypothesis.weights) > 1:
        saw("prediction: channels")
    width = hypothesis.coded_width
    x = []
    for i, error in enumerate(errors):
        base, *others = [x[i - lag] if lag <= i else 0 for lag in hypothesis.lags]
        weights = hypothesis.weights[i % len(hypothesis.weights)]
        total = 2**11 + sum(c * (other - base) for c, other in zip(weights, others, strict=True))
        if total != wrapped(total, 64):
            saw("prediction: total wraps")
        value = (base + (wrapped(total, 64) >> 12) + signed(error)) % 2**width
        x.append(wrapped(value, width) if hypothesis.signed else value)
    return [value % 2**width for value in x]


def chain_length(n):
    return 2 ** max(14, n.bit_length() - 5)


def undo_block_sort(places, rows):
    saw("block sort: one chain" if len(rows) == 1 else "block sort: chains")
    if not places:
        return b""
    recent = list(range(256))
    before = []  # the byte before each row's suffix
    for place in places:
        recent.insert(0, recent.pop(place))
        before.append(recent[0])
    before.insert(rows[0], -1)  # the whole block has none
    # Putting its byte in front of each suffix keeps the order of those with equal bytes. So a
    # stable sort gives, for each row, the row of the same suffix less its first byte.
    shorter = sorted(range(len(before)), key=before.__getitem__)
    block = bytearray()
    row = rows[0]
    while len(block) < len(places):
        chain, within = divmod(len(block), chain_length(len(places)))
        require(within or row == rows[chain], "a chain starts where the one before it ends")
        require(row, "only the empty suffix is in row 0")
        row = shorter[row]
        block.append(before[row])
    return bytes(block)


def undo_copies(literals, copies, history=b""):
    output = bytearray(history)
    latest = earlier = 1
    used = 0
    for skip, source, length in copies:
        saw(f"copy: source {min(source, 2)}")
        require(used + skip <= len(literals), "a copy skips literals that are there")
        output += literals[used : used + skip]
        used += skip
        if source == 1:
            latest, earlier = earlier, latest
        elif source > 1:
            latest, earlier = source - 1, latest
        require(latest <= len(output), "a copy is from within the frame")
        if latest > len(output) - len(history):
            saw("copy: from an earlier segment")
        if latest < length:
            saw("copy: overlaps itself")
        for _ in range(length):
            output.append(output[-latest])
    return bytes(output[len(history) :] + literals[used:])
