"""The adaptive model is priced by coding the stream, and that code is kept."""

from twopart.container.pipeline import Pipeline
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost
from twopart.models.adaptive import coder
from twopart.models.adaptive.model import LONGEST, Adaptive
from twopart.stream import Stream

NS_A_BIT = 25.0
"""Decoding one."""
_PART_ONE_BITS = 12


def fit_adaptive(stream: Stream, trial: Trial) -> Fit | None:
    (data,) = stream.data
    if len(data) * trial.scale > LONGEST:
        return None
    width = max(int(data.max()).bit_length(), 1)
    if (key := (Adaptive, id(stream.data))) not in trial.steps:
        trial.steps[key] = coder.encode(data, width)
    body = trial.steps[key]
    time = NS_A_BIT * width * len(data) * trial.scale
    cost = Cost(_PART_ONE_BITS + 8 * len(body) * trial.scale, time)
    return Finished(Code(Pipeline(Adaptive(width)), [], [stream._replace(derived=body)], cost))
