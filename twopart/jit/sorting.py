"""A sort for kernels."""

from twopart.jit.kernel import U64, inline
from twopart.jit.words import ONES, at, choose, put


@inline
def sort(words: U64, room: U64) -> None:
    """A merge sort with no branch on the data. `room` is at least as long as `words`."""
    count, run, source, target = len(words), 1, words, room
    while run < count:
        for first in range(0, count, 2 * run):
            middle, end = min(first + run, count), min(first + 2 * run, count)
            left, right = first, middle
            for place in range(first, end):
                early = at(source, min(left, middle - 1))
                late = choose(right < end, at(source, min(right, end - 1)), ONES)
                takes_early = (left < middle) & (early <= late)
                put(target, place, choose(takes_early, early, late))
                left, right = left + takes_early, right + (not takes_early)
        run, source, target = 2 * run, target, source
    for place in range(count):
        put(words, place, at(source, place))
