"""Makes well-formed files through the package's writers, without its search.

The search picks what is short. These pick at random among all that the format allows, so small
inputs reach lanes, skipped steps and hypotheses that no search would choose.
"""
