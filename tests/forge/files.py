"""Whole files, and models with their records."""

from typing import NamedTuple

import numpy as np

from forge import payloads
from forge.payloads import Unfit
from twopart.container import frame
from twopart.container.header import Content
from twopart.container.index import Index
from twopart.container.records import SavedModel, save_model
from twopart.models.choice import max_payload
from twopart.models.context.body import runs_on_lanes

BYTES = Content()


class Forged(NamedTuple):
    blob: bytes
    output: bytes


def file_of(*pieces, content=BYTES):
    blob, output, index = content.header, b"", Index()
    for number, (data, n_bits, payload) in enumerate(pieces, 1):
        if payload.size > max_payload(len(data)):
            raise Unfit
        last = number == len(pieces)
        packed = b"".join(frame.pack(content, index.n_bits // 8, data, n_bits, last, payload))
        index.add(payload.kind, len(packed), n_bits)
        blob += packed
        output += content.output(data, n_bits).tobytes()
    return Forged(blob + index.to_bytes(content), output)


def model_of(rng, recipe, content=BYTES, padding=0):
    """(a saved model, records for each mode that can be reached).

    A usual record has `recipe.size` bytes, less `padding` bits.
    """
    pipeline = payloads.pipeline_for(rng, recipe)
    data, elements, _ = payloads.transformed(rng, recipe, pipeline)
    hypothesis = payloads.hypothesis_for(rng, recipe, pipeline, elements)
    if recipe.lanes and not runs_on_lanes(elements.size, recipe.lanes, hypothesis.forest):
        raise Unfit
    usual = 8 * len(data) - padding
    saved = save_model(content, usual, recipe.lanes, hypothesis)
    model = SavedModel(saved)

    def encoded(n_bits, *sources):
        rows = np.array([np.packbits(np.unpackbits(own, count=n_bits)) for own in sources])
        outputs = [content.output(row, n_bits).tobytes() for row in rows]
        return list(map(Forged, model.encode(rows, n_bits), outputs))

    backwards = payloads.bytes_of(elements[::-1], pipeline)
    noise = rng.integers(0, 256, 64, np.uint8)
    inner = file_of(payloads.coin(payloads.coin_bits(rng, 80, 0.2)))
    return saved, [
        *encoded(usual, data, backwards, data),
        *encoded(usual // model.unit // 2 * model.unit, data),
        *encoded(max(16 // model.unit, 1) * model.unit, noise),
        *encoded(0, data),
        Forged(model.wrap(inner.blob), inner.output),
    ]
