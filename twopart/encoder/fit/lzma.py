"""LZMA is priced by coding the stream, and that code is kept."""

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder.detect.strips import strips_of
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost
from twopart.jit.kernel import ConstU8
from twopart.models.lzma import Lzma
from twopart.stream import Stream

_NS_A_BIT = 3.0
"""Decoding, for each bit of the code."""
_PART_ONE_BITS = 16
_CALL = 0xE8
_BYTES_A_CALL = 1000
"""With a call in every so many bytes, the data is largely x86 machine code."""


def has_calls(data: ConstU8) -> bool:
    """Whether x86's calls are common: an opcode, and a short offset that has been filled in."""
    strips = strips_of(data)
    opcodes, lowest, highest = strips[:, :-4], strips[:, 1:-3], strips[:, 4:]
    calls = (opcodes == _CALL) & (lowest != 0) & ((highest == 0) | (highest == 255))
    return bool(_BYTES_A_CALL * np.count_nonzero(calls) > strips.size)


def fit_lzma(filters_branches: bool, stream: Stream, trial: Trial) -> Fit:
    model = Lzma(filters_branches)
    if (key := (model, id(stream.data))) not in trial.steps:
        trial.steps[key] = model.encode(stream)[0][0]
    body = trial.steps[key]
    bits = 8 * len(body) * trial.scale
    cost = Cost(bits + _PART_ONE_BITS, _NS_A_BIT * bits)
    return Finished(Code(Pipeline(model), [], [stream._replace(derived=body)], cost))
