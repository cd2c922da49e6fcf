"""Storing, and the Bernoulli code."""

from twopart.encoder.families.family import Family
from twopart.encoder.fit.plain import fit_bernoulli, fit_stored
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate

STORED, BERNOULLI = Candidate(Layout(), fit_stored), Candidate(Layout(), fit_bernoulli)
FAMILY = Family(lambda field: 1.0, lambda field: (STORED, BERNOULLI))
