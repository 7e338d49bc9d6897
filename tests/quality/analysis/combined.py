"""The overlaps of some releases, summed as `assess` and `study` sum them."""

from synthony_eval.assessment.overlap import overlaps, sums


def combine(real, releases, rule):
    return overlaps(real, sum(sums(real, release, rule) for release in releases), rule)
