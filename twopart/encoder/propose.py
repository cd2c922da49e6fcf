"""The candidates for a segment, in families. Hints and detectors only ever add to them."""

from collections.abc import Iterator, Sequence
from functools import partial

from twopart.encoder import constants
from twopart.encoder.detect.lags import MOST_COLOURS
from twopart.encoder.detect.repeats import Repeats, Savings, long_runs
from twopart.encoder.detect.tensors import structure
from twopart.encoder.fit.block_sort import fit_block_sort
from twopart.encoder.fit.boundaries import fit_boundaries
from twopart.encoder.fit.context.model import fit_context, fit_markov
from twopart.encoder.fit.difference import fit_difference, fit_row_difference
from twopart.encoder.fit.elements import fit_elements
from twopart.encoder.fit.fixed_point import fit_fixed_point, fit_rest
from twopart.encoder.fit.floats.model import fit_floats
from twopart.encoder.fit.lattice.transform import fit_lattice
from twopart.encoder.fit.matches import Terms, fit_matches
from twopart.encoder.fit.numeric.model import fit_numeric
from twopart.encoder.fit.palette import fit_palette, fit_sparse_palette, fit_tiny_palette
from twopart.encoder.fit.plain import fit_bernoulli, fit_stored
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.plan import Candidate, Fit, Fitter, Plan, Steps, Then, chain
from twopart.encoder.price import Cost, Effort
from twopart.encoder.span import Span
from twopart.stream import BIT, BYTE

_INDICES = ((), (fit_palette,), (fit_lattice,))
"""What may turn a layout's elements into indices, for trees. A fitter may decline."""
_IN_FIXED_POINT = Then(fit_fixed_point, (fit_numeric, fit_rest))
_TREES = ((fit_context,), (fit_difference, fit_context), (fit_row_difference, fit_context))

PLAIN = [Candidate(Layout(), fit_stored), Candidate(Layout(), fit_bernoulli)]
BYTES = Candidate(Layout(), fit_context)
SORTED = Candidate(Layout(), chain(fit_block_sort, fit_context))


def _candidate(layout: Layout, start: int, indices: Steps, rest: Steps) -> Candidate:
    as_it_is = layout.element == BYTE and not layout.geometry.row and layout.first <= start
    return Candidate(layout, chain(*[fit_elements] * (not as_it_is), *indices, *rest), indices)


def _model(plan: Plan) -> Plan:
    return _model(plan.branches[0]) if isinstance(plan, Then) else plan


def is_numeric(candidate: Candidate) -> bool:
    return _model(candidate.plan) is fit_numeric


def is_on_tokens(candidate: Candidate) -> bool:
    """Whether its model takes one step for a whole element."""
    return _model(candidate.plan) in (fit_numeric, fit_floats)


def numeric(layouts: Sequence[Layout], start: int) -> list[Candidate]:
    """The numeric model, on the elements as they are."""
    return [_candidate(own, start, (), (fit_numeric,)) for own in layouts if own.element.width >= 8]


def then(candidate: Candidate, start: int, *fitters: Fitter) -> Candidate:
    """A numeric candidate, with more transforms before its model."""
    return _candidate(candidate.layout, start, (*candidate.indices, *fitters), (fit_numeric,))


def on_lattices(ranked: Sequence[Candidate], start: int) -> list[Candidate]:
    """Lattices for the best layout, and for the widest, which may win only once on a grid."""
    widest = max(ranked, key=lambda own: own.layout.element.width)
    return [
        then(own._replace(indices=()), start, fit_lattice)
        for own in dict.fromkeys((ranked[0], widest))
    ]


def refined(
    lattices: Sequence[Candidate], apply: Sequence[Candidate], start: int
) -> Iterator[Candidate]:
    """A palette or fixed point follows the `lattices` that `apply`, and replaces the others."""
    for own in lattices:
        base = own if own in apply else own._replace(indices=())
        yield then(base, start, fit_sparse_palette)
        yield _candidate(base.layout, start, base.indices, (_IN_FIXED_POINT,))
        if own in apply:  # Narrow floats may be decimals.
            yield then(own, start, fit_lattice)


def without_rows(best: Candidate) -> list[Candidate]:
    """What looks like a row may be a signal's period, where a longer near past does better."""
    channels, row, _, period = best.layout.geometry
    layout = best.layout._replace(geometry=Geometry(channels, period=period))
    return [best._replace(layout=layout)] * bool(row)


def _for_trees(layouts: Sequence[Layout]) -> list[Layout]:
    """A tree sees so few channels that a declared axis of more is better taken as a row."""
    few = [own for own in layouts if not own.kind or own.geometry.channels <= 2 * MOST_COLOURS]
    return few or list(layouts)


def likeliest_trees(best: Candidate, layouts: Sequence[Layout], start: int) -> list[Candidate]:
    """The few trees most likely to beat the `best` numeric model, if any tree can."""
    same = _for_trees([best.layout, *(own for own in layouts if own.kind == best.layout.kind)])[0]
    others = [own for own in layouts if own.element.width < 8]
    widest = max(layouts, key=lambda own: own.element.width)
    return [
        *(_candidate(same, start, best.indices, rest) for rest in _TREES),
        *(_candidate(own, start, (fit_tiny_palette,), _TREES[0]) for own in (same, widest)),
        *(_candidate(layout, start, (), _TREES[0]) for layout in others),
    ]


def is_declared_wide(candidate: Candidate) -> bool:
    """Whether a hint says that its elements are numbers of several bytes, and it takes them so."""
    layout = candidate.layout
    return (
        bool(layout.kind)
        and layout.element.width > 8
        and fit_sparse_palette not in candidate.indices
    )


def trees(layouts: Sequence[Layout], start: int) -> Iterator[Candidate]:
    for layout in _for_trees(layouts):
        for indices in _INDICES:
            yield from (_candidate(layout, start, indices, rest) for rest in _TREES)
    # A Markov chain has no rows or lags, so one is enough for each order of bits.
    for layout in dict.fromkeys(own._replace(geometry=Geometry()) for own in layouts):
        if layout.element.width == 1:
            yield Candidate(layout, chain(fit_elements, fit_markov))


def floats(layout: Layout, start: int) -> Candidate:
    return _candidate(layout._replace(geometry=Geometry()), start, (), (fit_floats,))


def for_noise(span: Span, best: Candidate, cost: Cost) -> list[Candidate]:
    """The float model, if the best so far saves little, and the elements look like noise."""
    layouts = [own for own in (best.layout, *span.declared) if own.element.width in (16, 32, 64)]
    is_noisy = cost.bits > constants.NOISY_FLOATS * 8 * len(span) >= constants.SHORTEST_RUN
    if not (layouts and is_noisy and layouts[0].kind in ("f", "")):
        return []
    layout, data = layouts[0], span.data[layouts[0].head(span.start) :]
    values = data[: len(data) // 8 * 8].view(f"u{layout.element.size}")
    is_noise = structure(values, max(layout.geometry.row, 2)) < constants.STRUCTURE
    return [floats(layout, span.start)] * (is_noise and layout.element.little_endian)


def labels(layout: Layout, start: int) -> Candidate:
    return _candidate(layout, start, (), (fit_boundaries,))


def rivals_of_labels(layout: Layout, start: int, graded: bool) -> Iterator[list[Candidate]]:
    """Rivals with a palette; then rivals without, for when no palette applies.

    Trees suit many tiny regions better, and differences or weights suit `graded` values.
    """
    rests = (*_TREES[:2], (fit_numeric,)) if graded else _TREES[:1]
    for indices in ((fit_palette,), ()):
        yield [_candidate(layout, start, indices, rest) for rest in rests]


def distant_candidates(span: Span, best: Candidate) -> Iterator[Candidate]:
    """Contexts at a lag that many repeats share, if it is too long for the layouts to show."""
    distance = span.repeats.common_distance(len(span) // constants.FEWEST_ROWS)
    distance = distance or span.repeats.common_distance(8 * constants.LAG_REACH)
    if not distance:
        return
    yield Candidate(Layout(BIT, Geometry(row=8 * distance)), chain(fit_elements, fit_context))
    layout, width = best.layout, best.layout.element.width
    if best not in PLAIN and not 8 * distance % width:
        lags = (8 * distance // width, *layout.geometry.lags)
        yield best._replace(layout=layout._replace(geometry=layout.geometry._replace(lags=lags)))


def _savings(repeats: Repeats, best: Candidate, rate: float) -> Savings:
    layout = best.layout
    return repeats.savings(rate, layout.cycle, layout.geometry.row * layout.element.width // 8)


def savings(span: Span, best: Candidate, cost: Cost, discount: float) -> list[Savings]:
    """From long and short repeats, whose bytes cost `discount` times the best's average."""
    rate = discount * cost.bits / len(span)
    return [_savings(own, best, rate) for own in (span.repeats, span.short_repeats)]


def repeats_much(span: Span, best: Candidate, cost: Cost) -> bool:
    """Whether repeats may gain more than a numeric model loses, once they have broken its rows."""
    found = _savings(span.repeats, best, cost.bits / len(span))
    return (
        found.total() > constants.WORTH_LEAVING_LANES
        or cost.bits < constants.WORTH_LEAVING_LANES * 8 * len(span)
    )


def anywhere(candidate: Candidate) -> Candidate:
    """The candidate for any span of its file: it keeps its alignment, but skips no header."""
    layout = candidate.layout
    return candidate._replace(layout=layout._replace(first=layout.first % layout.cycle))


def rebased(candidate: Candidate, start: int) -> Candidate:
    """For the literals of the span at `start`, whose elements keep their alignment."""
    layout = candidate.layout
    return candidate._replace(layout=layout._replace(first=layout.head(start)))


class Matching:
    """What LZ may do for a span, beside the best candidate so far."""

    def __init__(self, span: Span, best: Candidate, cost: Cost, effort: Effort) -> None:
        self.is_sorted = best == SORTED
        discount = constants.REPEAT_DISCOUNTS[self.is_sorted]
        self._savings = savings(span, best, cost, discount)
        self._rate = discount * cost.bits / len(span)
        # Matches of whole elements keep the literals aligned, if that is worth anything.
        self._cycle = best.layout.cycle if cost.bits < 8 * len(span) * (1 - constants.SLIGHT) else 1
        found, self._first = self._savings[0], best.layout.first
        self._reaches_back = (found.sources < span.first)[found.shares > 0].any()
        # Long runs cost few bits under any model, but a match is the quickest way to decode one.
        runs, share = long_runs(span.data)
        time = effort.time_price(cost.bits, len(span)) * cost.nanoseconds
        naming = 3 * constants.MATCH_BITS * runs
        gain = share if best in PLAIN else constants.SLIGHT + (time - naming) / (cost.bits + 1)
        self._from_runs = gain if share > constants.WORTH_A_TRY else 0
        bare = span.repeats.savings(8)
        self._has_copies = span.has_copies
        mostly = bare.total() > 0.5 and bare.shares.mean() > constants.LONG_REPEAT
        self.is_mostly_matches = mostly
        self.is_quick = self._has_copies or mostly
        """Whether much of it is long matches. Then a try costs little, and often wins."""
        if mostly and bare.total() > constants.LONG_REPEAT:
            self._cycle = 1  # Too few literals are left for their alignment to matter.
        if self.is_quick and not self.is_sorted:
            self._rate = max(self._rate, constants.LEAST_LITERAL_BITS * span.novelty)

    def promise(self, distance: int) -> float:
        """The share that it may save by runs, and by matches from further back than this."""
        # A block sort has the short repeats already.
        return max(self._from_runs, constants.SLIGHT * self.is_quick, 0) + max(
            own.total((own.distances > distance) & (own.are_long | (not self.is_sorted)))
            for own in self._savings
        )

    def candidate(self, literals: Plan, span: Span) -> Candidate:
        rate = self._rate / span.novelty
        terms = Terms(
            oldest=0 if self._reaches_back else span.first,
            novel_bits=rate,
            run_bits=rate * (self._from_runs > 0),
            cycle=self._cycle,
            stride=1 if self._has_copies else self._cycle,  # A copy may lie at any distance.
        )
        fitter = partial(fit_matches, span.frame[: span.stop], terms, self._first)
        return Candidate(Layout(), Then(fitter, (literals,)))


def matching(
    span: Span, local: tuple[Candidate, Fit], best: tuple[Candidate, Fit], effort: Effort
) -> Iterator[Matching]:
    """LZ in place of a block sort, if it may gain as much; then LZ ahead of a winning sort."""
    instead = Matching(span, local[0], local[1].cost, effort)
    # Between repeats that are nearly noise, a sort gains nothing from contexts that LZ would miss.
    is_noisy = local[1].cost.bits > constants.NOISY * len(span) * span.novelty
    gained = 0 if is_noisy else 1 - best[1].cost.bits / local[1].cost.bits
    if gained < constants.OUT_OF_REACH:
        hope = constants.SORT_OPTIMISM * instead.promise(0)
        if instead.is_quick or hope > gained + constants.WORTH_A_TRY:
            yield instead
    elif instead.is_mostly_matches:  # The literals will be sorted, so they cost what the sort does.
        yield Matching(span, local[0], best[1].cost, effort)
    if best[0] == SORTED:
        besides = Matching(span, SORTED, best[1].cost, effort)
        if besides.promise(0) > constants.WORTH_A_TRY:
            yield besides
