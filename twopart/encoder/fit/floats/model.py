"""Counts the float model's tables."""

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder.detect.tensors import exponent_bits
from twopart.encoder.fit.floats.blocks import KINDS, blocks_of
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost, sent
from twopart.entropy.token_tables import ESCAPE
from twopart.jit.kernel import I32, I64
from twopart.models.floats.blocks import BLOCK, OCTAVE
from twopart.models.floats.coder import LANES
from twopart.models.floats.model import MAX_TABLES, Floats, token_counts
from twopart.stream import Stream

_FINEST_TABLE = 8192.0
"""The most counts that a table's roots add up to. The coder's 12 bits show no more."""
_NS_A_FLOAT = 0.5
"""Decoding one under the float model."""
_BLOCK_BITS = 3
"""What a block's scale and table cost in part one."""
_TOKENS_A_TABLE = 1024
"""A kind of block with fewer in the sample would not repay a table of its own."""


def _tables(counts: I32) -> tuple[I64, I64]:
    """The roots of each table, and the table of each kind. Rare kinds share one."""
    totals = counts.sum(axis=1)
    common = np.argsort(-totals, kind="stable")[: MAX_TABLES - 1]
    common = common[totals[common] >= _TOKENS_A_TABLE]
    tables = np.full(KINDS, len(common))
    tables[common] = range(len(common))
    merged = np.vstack((counts[common], counts[tables == len(common)].sum(axis=0)))
    if not merged[-1].any():
        merged, tables[tables == len(common)] = merged[:-1], 0
    # A token too rare for a root is escaped, which is cheaper than to give it a slot.
    shares = np.minimum(1 / 3, _FINEST_TABLE / merged.sum(axis=1, keepdims=True))
    roots = np.rint(np.sqrt(merged * shares)).astype(np.int64)
    roots[~roots.any(axis=1), ESCAPE] = 1
    return roots.reshape(len(roots), -1, 2), tables


def fit_floats(stream: Stream, trial: Trial) -> Fit | None:
    """A later segment is fitted again, which is as quick as to price it."""
    if stream.element.width < 16 or not stream.length or trial.for_records:
        return None
    values = stream.native()[0]
    raw_bits = stream.element.width - exponent_bits(values) - OCTAVE.bit_length()
    blocks, spacing = blocks_of(values, raw_bits), len(values) // trial.budget | 1
    roots, tables = _tables(token_counts(values, raw_bits, blocks, KINDS, spacing))
    model, bits = sent(Floats(raw_bits, roots), stream.element, parse=False)
    blocks = blocks._replace(tables=tables[blocks.tables])
    body = model.ideal_bits(values, blocks, spacing)
    body += _BLOCK_BITS * len(values) / BLOCK
    time = _NS_A_FLOAT * len(values)
    cost = Cost(bits + 24 * LANES + body * trial.scale, time * trial.scale)
    return Finished(
        Code(Pipeline(model), [], [stream._replace(derived=blocks)], cost, (fit_floats,) * 2),
        unexplained=0.0,
    )
