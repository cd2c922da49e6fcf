"""Tables of tokens, as part one sends them and as rANS reads them.

Tokens come in pairs: the fill and the escape, and then one for each sign. A token's probability is
sent as its quantised square root. A root's standard error is the same for rare and for common
tokens, so equal steps suit them all, as Jeffreys' bins do for a bit.
"""

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.rans_lanes import PRECISION, SLOTS
from twopart.errors import CorruptDataError
from twopart.jit.groups import GROUP
from twopart.jit.kernel import F64, I64, U32, brief_kernel, inline
from twopart.jit.vectors import load, store
from twopart.jit.words import at, put

FILL, ESCAPE = 0, 1
TOKENS = 256
MAX_PAIRS = 127
MAX_ROOT = 1 << 12
BY_ESCAPE = 1 << 31
"""Set in the escape's interval, which every token without slots of its own shares."""


@inline
def gather(table: U32, entries: U32) -> None:
    """Replace each index by its entry. Through memory, this leaves the vector units free."""
    for first in range(0, len(entries), GROUP):
        for lane in range(first, first + GROUP):
            put(entries, lane, at(table, at(entries, lane)))


@brief_kernel
def _accumulate(changes: I64, pairs: I64, roots: I64) -> bool:
    """Undo the differences of `write_roots`: sum the `changes` into `roots`, which is zeros.

    `pairs` has each table's number of pairs. False if a root is out of range, or if a table's roots
    are all zero.
    """
    done = 0
    for table in range(len(pairs)):
        even = odd = seen = 0
        for place in range(TOKENS * table, TOKENS * table + 2 * pairs[table], 2):
            first, second = changes[done], changes[done + 1]
            even += (first >> 1) ^ -(first & 1)
            odd += ((first >> 1) ^ -(first & 1)) + ((second >> 1) ^ -(second & 1))
            roots[place], roots[place + 1], seen, done = even, odd, seen | even | odd, done + 2
        if not 0 < seen < MAX_ROOT:
            return False
    return True


@inline
def apportion(roots: I64, intervals: U32) -> None:
    """Share each table's slots out by the squares of its `roots`; see `intervals_of`.

    The fill, the escape and each token with a root get one slot, and the rest go in proportion.
    """
    for first in range(0, len(roots), TOKENS):
        total = used = 0
        for token in range(TOKENS):
            total += roots[first + token] ** 2
            used += token <= ESCAPE or roots[first + token] > 0
        start = below = taken = 0
        for token in range(TOKENS):
            if token > ESCAPE and not roots[first + token]:
                intervals[first + token] = intervals[first + ESCAPE]
                continue
            below, taken = below + roots[first + token] ** 2, taken + 1
            end = taken + below * (SLOTS - used) // total
            intervals[first + token] = BY_ESCAPE * (token == ESCAPE) | start
            intervals[first + token] |= (end - start) << PRECISION
            start = end


@brief_kernel
def _apportion(roots: I64, intervals: U32) -> None:
    """Give `intervals` those of `roots`."""
    apportion(roots, intervals)


@brief_kernel
def _differences(roots: I64, last_pairs: I64, changes: I64) -> int:
    """Mirror of `_accumulate`: fill `last_pairs` and `changes` for `roots`. Returns the changes."""
    done = 0
    for table in range(len(last_pairs)):
        even = odd = 0
        first, end = TOKENS * table, TOKENS * (table + 1)
        while end > first + 2 and not roots[end - 2] | roots[end - 1]:
            end -= 2
        last_pairs[table] = (end - first) // 2 - 1
        for place in range(first, end, 2):
            step = roots[place] - even
            second = roots[place + 1] - odd - step
            changes[done] = (step << 1) ^ (step >> 63)
            changes[done + 1] = (second << 1) ^ (second >> 63)
            even, odd, done = roots[place], roots[place + 1], done + 2
    return done


@brief_kernel
def _list_slots(intervals: U32, counting: U32, slots: U32) -> None:
    """Fill `slots`, and a vector more, from `intervals`. `counting` is 0, 1, 2 …"""
    for index in range(len(intervals)):
        interval, token = intervals[index], index % TOKENS
        if token == ESCAPE or interval < BY_ESCAPE:
            width = (interval >> PRECISION) & (SLOTS - 1)
            first = index // TOKENS * SLOTS + (interval & (SLOTS - 1))
            entries = load(counting, 0) + (((token << PRECISION) | width) << PRECISION)
            for offset in range(0, width, len(counting)):
                store(slots, first + offset, entries + offset)


_COUNTING = np.arange(16, dtype=np.uint32)


def read_roots(reader: ColumnReader, count: int, most_pairs: int) -> I64:
    """The roots of `count` tables, indexed by table, pair of tokens, and sign."""
    pairs = reader.column("the size of a table", count, most_pairs - 1) + 1
    changes = reader.column("a change of root", 2 * sum(pairs.tolist()), 4 * MAX_ROOT)
    roots = np.zeros((count, TOKENS // 2, 2), np.int64)
    if not _accumulate(changes, pairs, roots.ravel()):
        raise CorruptDataError("damaged: a table of tokens is out of range")
    return roots


def write_roots(writer: ColumnWriter, roots: I64) -> None:
    """A root is sent as a second difference: from the pair before, and from the other sign."""
    last_pairs, changes = np.empty(len(roots), np.int64), np.empty(roots.size, np.int64)
    count = _differences(roots.ravel(), last_pairs, changes)
    writer.column(last_pairs)
    writer.column(changes[:count])


def intervals_of(roots: I64) -> U32:
    """For each table and token: width << 12 | start, perhaps with BY_ESCAPE."""
    intervals = np.empty(roots.size, np.uint32)
    _apportion(roots.ravel(), intervals)
    return intervals


def slots_of(intervals: U32) -> U32:
    """For each table and slot: token << 24 | the token's width << 12 | slot − its start."""
    slots = np.empty(len(intervals) // TOKENS * SLOTS + len(_COUNTING), np.uint32)
    _list_slots(intervals, _COUNTING, slots)
    return slots


def lengths_of(intervals: U32, raw_bits: I64, width: int) -> F64:
    """The bits that each token takes, with its `raw_bits`, or with `width` if it is escaped."""
    raw = np.where(intervals < BY_ESCAPE, raw_bits, width)
    lengths: F64 = raw + PRECISION - np.log2((intervals >> PRECISION) & (SLOTS - 1))
    return lengths
