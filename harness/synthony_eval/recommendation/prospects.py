"""The former home of `Recommendation`."""

from synthony_eval.recommendation.recommendation import Recommendation

__all__ = ["Recommendation"]
