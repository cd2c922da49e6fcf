"""Format version 1 as a special case: a frame is one segment, with its stages in a fixed order."""

from dataclasses import replace
from functools import partial

from twopart.container.frame import Frame
from twopart.container.header import Content
from twopart.container.part_one import Brought, Latest
from twopart.container.pipeline import Pipeline, Sides, Stage
from twopart.container.segment import Segment, read_payload
from twopart.entropy.columns import ColumnReader
from twopart.entropy.fields import Cursor, varint
from twopart.entropy.lane_contexts import MAX_LANES
from twopart.errors import CorruptDataError
from twopart.jit.groups import GROUP
from twopart.models.bernoulli.model import N_VARIANTS, Bernoulli
from twopart.models.context.body import runs_on_lanes
from twopart.models.context.forest import Forest
from twopart.models.context.model import ContextModel
from twopart.models.stored import Stored
from twopart.stream import Element
from twopart.transforms.base import require_input
from twopart.transforms.bwt import BlockSort
from twopart.transforms.elements import MAX_ROW, Elements
from twopart.transforms.lz import LZ, Matches, Parse
from twopart.transforms.palette import Palette
from twopart.transforms.predict import Predictor

_STORED, _BERNOULLI, _CONTEXT, _CONTEXT_AGAIN = range(4)
_VARIANTS = (1, N_VARIANTS, 2, 2)
_LAST, _RAGGED = 4, 8
_SHORTEST_MATCH = 8


def _read_hypothesis(reader: ColumnReader, costs: dict[str, int]) -> Pipeline:
    """Elements; a block sort, or a palette and a predictor, as flagged; a context model."""
    log_width, little_endian, paints, predicts, sorts = reader.numbers(
        the_width=6, the_order=1, the_palette_flag=1, the_prediction_flag=1, the_sort_flag=1
    )
    require_input(not sorts or (log_width == 3 and not paints and not predicts))
    element = coded = Element(1 << log_width, bool(little_endian))
    stages: list[Stage] = [BlockSort()] * sorts
    for read in [Palette.read_colours] * paints + [Predictor.read] * predicts:
        since, transform = reader.bits, read(reader, coded)
        reader.charge(costs, transform.NAME, since)
        stages.append(transform)
        (coded,) = transform.outputs(coded)
    (row,) = reader.numbers(the_length_of_a_row=MAX_ROW)
    model = ContextModel(Forest.read(reader, coded.width))
    return Pipeline.chain(Elements(element, row), *stages, model)


def _on_lanes(pipeline: Pipeline, lanes: int) -> Pipeline:
    *stages, model = pipeline.stages
    assert isinstance(model, ContextModel)
    return Pipeline.chain(*stages, replace(model, lanes=lanes))


def _read_particulars(
    lanes: int, pipeline: Pipeline, reader: ColumnReader, size: int, costs: dict[str, int]
) -> tuple[Pipeline, Sides]:
    pipeline = _on_lanes(pipeline, lanes)
    elements, (rest,) = pipeline.stage, pipeline.branches
    assert isinstance(elements, Elements)
    count, head = reader.numbers(the_number_of_copies=size // _SHORTEST_MATCH, the_head=size)
    sides: Sides = []
    if count:
        since = reader.bits
        parse = Parse(Matches.read(reader, count, size, _SHORTEST_MATCH, False), size)
        reader.charge(costs, LZ.NAME, since)
        pipeline, sides, size = Pipeline(LZ(), (pipeline,)), [parse], parse.n_literals
    loose = elements.read_loose(reader, head, size)
    return pipeline, [
        *sides,
        loose,
        *rest.read_sides(reader, elements.lengths(loose, size)[0], costs),
    ]


def read_frame(cursor: Cursor, content: Content, start: int, latest: Latest) -> Frame:
    flags = cursor.byte()
    kind, variant = flags & 3, flags >> 4
    if variant >= _VARIANTS[kind]:
        raise CorruptDataError("damaged: a frame has flags that no encoder sets")
    n_bits, payload = read_payload(cursor, kind == _STORED, bool(flags & _RAGGED))
    header = bytes([flags]) + varint((n_bits + 7) // 8) + bytes([-n_bits % 8] if n_bits % 8 else [])
    header += b"" if kind == _STORED else varint(len(payload))
    if kind in (_STORED, _BERNOULLI):
        segment = Segment(n_bits, payload, Bernoulli(variant) if kind else Stored())
    else:
        segment = Segment(n_bits, payload, partial(_read_particulars, MAX_LANES * variant))
        if kind == _CONTEXT:
            segment.brings = Brought(payload, _read_hypothesis, segment.size)
        else:
            segment.reuses = latest()
    return Frame(content, start, bool(flags & _LAST), [segment], header, bytes(cursor.take(4)))


def read_saved_pipeline(cursor: Cursor, n_bits: int) -> Pipeline:
    """The rest of a saved model whose usual record has `n_bits`."""
    lanes = GROUP * cursor.varint("the number of lane groups", MAX_LANES // GROUP)
    reader = ColumnReader(cursor.rest())
    pipeline = _read_hypothesis(reader, {})
    reader.finish_last()
    elements, *_, model = pipeline.stages
    assert isinstance(elements, Elements) and isinstance(model, ContextModel)
    coded_bits = 8 * ((n_bits + 7) // 8) // elements.element.width * model.forest.width
    if lanes and not runs_on_lanes(coded_bits, lanes, model.forest):
        raise CorruptDataError("damaged: the model's parts do not go together")
    return _on_lanes(pipeline, lanes)
