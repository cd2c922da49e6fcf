"""Segments under the two plain models. They are compared by the bytes really written."""

from twopart.container.pipeline import Pipeline
from twopart.container.segment import Coded, Kind, Packed
from twopart.container.symbols import tosses_payload
from twopart.encoder.symbols import Tosses
from twopart.entropy.gaps import count_ones
from twopart.jit.kernel import ConstU8
from twopart.models.bernoulli.laned import MOST_EXCESS
from twopart.models.bernoulli.model import Bernoulli, Bin, quantizer_for
from twopart.models.stored import Stored
from twopart.stream import BIT, Stream
from twopart.theory.lengths import entropy_bits
from twopart.theory.quantizers import QUANTIZERS, Quantizer

_SHORTFALL = 0.01
"""No Bernoulli body is further under its ideal length than this."""
_LONGEST_HEADER = 10
"""Of a segment, in bytes."""


def stored(data: ConstU8, n_bits: int) -> Packed:
    return Coded(n_bits, Pipeline(Stored()), [], [data]).packed(None)


def bernoulli(
    data: ConstU8, n_bits: int, quantizer: Quantizer, on_lanes: bool, ones: int | None = None
) -> Packed:
    model, stream = Bernoulli.of(quantizer, n_bits, on_lanes), Stream(data[None], BIT, n_bits)
    if not (bodies := model.encode(stream, ones)):
        return bernoulli(data, n_bits, quantizer, False, ones)
    return Coded(n_bits, Pipeline(model), [], bodies[0]).packed(None)


def shortest(
    data: ConstU8, n_bits: int, ones: int, on_lanes: bool, rival: list[Packed] | None
) -> list[Packed]:
    """`rival`, unless one plain segment is shorter. A code that cannot win is not written."""
    if rival and 8 * sum(each.payload_size + _LONGEST_HEADER for each in rival) < entropy_bits(
        ones, n_bits
    ):
        return rival
    best = min(filter(None, ([stored(data, n_bits)], rival)), key=size_of)
    bounds = {}
    for name in QUANTIZERS:
        quantizer = quantizer_for(n_bits, None, name)
        bounds[quantizer] = Bin.fitted(quantizer, ones, n_bits).ideal_bits(ones, n_bits)
        # The default quantiser is coded whenever it could win. The other must win even after
        # the lanes' worst excess, which usually saves coding the data twice.
        if on_lanes and name != QUANTIZERS[0]:
            bounds[quantizer] *= 1 + MOST_EXCESS
    header = stored(data, n_bits).size - len(data) + 1
    for quantizer in sorted(bounds, key=bounds.__getitem__):
        if bounds[quantizer] <= 8 * (size_of(best) - header - 1) + _SHORTFALL:
            best = min(best, [bernoulli(data, n_bits, quantizer, on_lanes, ones)], key=size_of)
    return best


def size_of(segments: list[Packed]) -> int:
    return sum(segment.size for segment in segments)


def of_tosses(tosses: Tosses, coded: Packed) -> Packed:
    """The segment of an array's elements, from the Bernoulli segment of its `tosses.bits`."""
    elements, model = tosses.elements, Bernoulli(coded.kind - Kind.BERNOULLI)
    return Packed(
        Kind.TOSSES, elements.n_bits, tosses_payload(elements, tosses.one, model, coded.payload)
    )


def shortest_tosses(tosses: Tosses, on_lanes: bool, rival: list[Packed]) -> list[Packed]:
    """`rival`, unless the Bernoulli code of the tosses is shorter."""
    bits, count = tosses.bits, tosses.elements.length
    if entropy_bits(count_ones(bits), count) < 8 * size_of(rival):
        for name in QUANTIZERS:
            coded = bernoulli(bits, count, quantizer_for(count, None, name), on_lanes)
            rival = min(rival, [of_tosses(tosses, coded)], key=size_of)
    return rival
