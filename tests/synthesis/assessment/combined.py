"""The overlaps of some releases, summed as `assess` and `study` sum them."""

from synthony_eval.synthesis.assessment.overlap import overlaps, release_sums


def combine(real, releases, rule):
    return overlaps(real, sum(release_sums(real, release, rule) for release in releases), rule)
