"""The context payload: a hypothesis, the frame's particulars, and part two."""

from .basics import require, saw
from .exact import Stream, column
from .hypothesis import Hypothesis
from .part_two import read_part_two
from .transforms import chain_length, elements_to_bytes, undo_block_sort, undo_copies


def read_context(payload, size, extent, laned, hypothesis=None):
    """(the frame's bytes, its hypothesis). A frame of kind 3 is given the hypothesis."""
    stream = Stream(payload)
    stream.start_pipeline(extent)
    hypothesis = hypothesis or Hypothesis().read(stream)
    stream.start_side_information(size)

    copy_count, head = column(stream, 2)
    require(copy_count <= size // 8, "there are at most size // 8 copies")
    copies = read_copies(stream, copy_count)
    after_head = size - sum(length for _, _, length in copies) - head
    require(after_head >= 0, "the copies and the head lie within the frame")
    end = after_head % max(hypothesis.width // 8, 1)
    n = after_head - end
    loose = column(stream, head + end)
    require(all(value < 256 for value in loose), "loose bytes are bytes")
    if head:
        saw("loose bytes: head")
    if end:
        saw("loose bytes: end")
    if hypothesis.block_sort:
        rows = [value + 1 for value in column(stream, -(-n // chain_length(n)))]
        require(all(row <= n for row in rows), "a row is from 1 to n")

    part_two = payload[stream.end_in_bytes() :]
    elements = read_part_two(part_two, 8 * n // hypothesis.width, hypothesis, laned)
    middle = elements_to_bytes(elements, hypothesis)
    if hypothesis.block_sort:
        middle = undo_block_sort(middle, rows)
    return undo_copies(bytes(loose[:head]) + middle + bytes(loose[head:]), copies), hypothesis


def read_copies(stream, count):
    """(skip, source, length) for each copy."""
    skips = column(stream, count)
    sources = column(stream, count, [min(skip, 2) for skip in skips])
    pairs = zip(skips, sources, strict=True)
    contexts = [3 * min(skip, 2) + min(source, 2) for skip, source in pairs]
    lengths = [value + 8 for value in column(stream, count, contexts)]
    return list(zip(skips, sources, lengths, strict=True))
