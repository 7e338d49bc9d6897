"""Moved to `charts`."""

from synthony_eval.reports.charts import Point, Series, legend, range_bar, range_ends, xy_chart

__all__ = ["Point", "Series", "legend", "range_bar", "range_ends", "xy_chart"]
