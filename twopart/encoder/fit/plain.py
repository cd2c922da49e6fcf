"""The plans with nothing to search for: storing, and the Bernoulli code."""

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost
from twopart.entropy.gaps import count_ones
from twopart.models.bernoulli.model import Bernoulli, quantizer_for
from twopart.models.stored import Stored
from twopart.stream import Stream
from twopart.theory.lengths import entropy_bits


def fit_stored(stream: Stream, trial: Trial) -> Fit:
    cost = Cost(stream.records * stream.n_bits * trial.scale)
    return Finished(Code(Pipeline(Stored()), [], [stream], cost))


def fit_bernoulli(stream: Stream, trial: Trial) -> Fit | None:
    """A record would pay for a bin of its own, so records are left to the context model's coin."""
    if stream.records > 1:
        return None
    n_bits, ones = stream.n_bits, count_ones(stream.data[0])
    bits = entropy_bits(ones, n_bits) * trial.scale + n_bits.bit_length() / 2
    model = Bernoulli.of(quantizer_for(n_bits, None, "jeffreys"), n_bits, on_lanes=True)
    return Finished(
        Code(Pipeline(model), [], [stream], Cost(bits, constants.NS_A_LANED_BIT[0] * bits))
    )
