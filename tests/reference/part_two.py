"""Part two of a context model: the string of coded elements, under a hypothesis."""

from .basics import digits, number, require, saw
from .coin import read_coin
from .exact import Gaps, Stream
from .lanes import FAIR, MODELLED, ZEROS, Body
from .levels import scaled


def read_part_two(data, count, hypothesis, laned):
    """The `count` coded elements."""
    width = hypothesis.coded_width
    saw(f"coded width {width}")
    first = hypothesis.planes[0]
    bits = []
    if laned:
        bits, data = read_lanes(data, count * width, hypothesis)
    stream = Stream(data)
    if hypothesis.run_lags:
        read_with_runs(stream, bits, count, hypothesis)
    elif not laned and width == 1 and first.kind == MODELLED and len(first.nodes) == 1:
        saw("part two: coin")
        bits = read_coin(stream, count, first.nodes[0].level)
    else:
        saw("part two: laned" if laned else "part two: bit by bit")
        while len(bits) < count * width:
            read_element(stream, bits, hypothesis)
    stream.end_of_data()
    return [number(bits[i : i + width]) for i in range(0, len(bits), width)]


def next_level(bits, hypothesis):
    """The level of the bit that follows `bits`, which is in a modelled plane."""
    element, plane = divmod(len(bits), hypothesis.coded_width)
    node = hypothesis.planes[plane].nodes[0]
    while node.is_split:
        if node.offset < 16:
            saw("offset: phase")
            answer = element % hypothesis.period >> node.offset & 1
        else:
            back = node.offset - 15
            saw("offset: near" if back <= 64 else "offset: far")
            answer = bits[-back] if back <= len(bits) else 0
        node = node.branches[answer]
    return node.level


def read_element(stream, bits, hypothesis):
    for plane in hypothesis.planes:
        if plane.kind == ZEROS:
            saw("stream: zeros plane")
            bits.append(0)
        elif plane.kind == FAIR:
            saw("stream: fair plane")
            bits.append(stream.bit(2**63))
        else:
            bits.append(stream.bit(scaled(next_level(bits, hypothesis), 32) << 32))


def read_with_runs(stream, bits, count, hypothesis):
    width = hypothesis.coded_width
    gaps = Gaps(hypothesis.break_level)
    elements = []
    quiet, break_follows = 0, False  # what is left of the latest step

    def back(lag):
        return elements[-lag] if lag <= len(elements) else 0

    for _ in range(count):
        in_run = all(back(lag) == back(1) for lag in hypothesis.run_lags)
        if in_run and not quiet and not break_follows:
            quiet, break_follows = gaps.step(stream, gaps.order)
        if not in_run:
            saw("runs: not in a run")
            read_element(stream, bits, hypothesis)
        elif quiet:
            quiet -= 1
            bits += digits(back(1), width)
        elif width == 1 and hypothesis.planes[0].kind != ZEROS:
            saw("runs: break flips the bit")
            break_follows = False
            bits.append(1 - back(1))
        else:
            saw("runs: break is read")
            break_follows = False
            read_element(stream, bits, hypothesis)
        elements.append(number(bits[-width:]))
    require(not break_follows, "no break lies beyond the string")


def require_suited_to_lanes(hypothesis):
    require(not hypothesis.run_lags, "lanes have no run lags")
    require(
        all(len(plane.offsets) <= 16 for plane in hypothesis.planes),
        "lanes have 16 offsets at most",
    )


def read_lanes(data, length, hypothesis):
    """(the string as far as the lanes go, the tail)."""
    require_suited_to_lanes(hypothesis)
    body = Body(data)
    require(body.steps % 64 == 0 and body.steps >= 512, "lanes are 8 whole words or more")
    cycle = hypothesis.coded_width * hypothesis.period
    require(body.steps % cycle == 0, "lanes are whole periods")
    require(body.lanes * body.steps <= length, "the lanes lie within the string")
    lanes, tail = body.read(
        [plane.kind for plane in hypothesis.planes],
        lambda bits: scaled(next_level(bits, hypothesis), 16),
    )
    return [bit for lane in lanes for bit in lane], tail
