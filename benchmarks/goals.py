"""Measured figures beside the project's goals. A miss is printed; it is never an error."""

import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple

from benchmarks.timing import print_table

_HOLDS = {"≤": operator.le, "≥": operator.ge}


class Goal(NamedTuple):
    what: str
    measured: float
    relation: Literal["≤", "≥"]
    bound: float

    @property
    def met(self) -> bool:
        return bool(_HOLDS[self.relation](self.measured, self.bound))


def print_goals(goals: Iterable[Goal]) -> None:
    rows = [
        (g.what, f"{g.measured:.4g}", f"{g.relation} {g.bound:g}", "met" if g.met else "MISSED")
        for g in goals
    ]
    if rows:
        print_table("Goals", ("figure", "measured", "goal", ""), rows)
