"""The report that the `profile` command prints."""

from dataclasses import dataclass
from typing import Any

from synthony_eval.reports.parts import Column, Note, Report, Sentence, Table
from synthony_eval.reports.reportable import Reportable
from synthony_eval.synthesis.tables.profiles import Profile
from synthony_eval.synthesis.tables.read.options import listed


@dataclass(frozen=True, repr=False)
class ProfileReport(Reportable):
    """A profile's stresses and column summaries."""

    profile: Profile

    def as_dict(self) -> dict[str, Any]:
        return self.profile.model_dump(mode="json")

    def report(self) -> Report:
        stresses = [
            [name, f"{round(s.value, 2):,.10g}", "yes" if s.stressed else "no", listed(s.columns)]
            for name, s in self.profile.stress.items()
        ]
        columns = [
            [
                column.name,
                column.kind,
                f"{column.distinct:,}",
                f"{column.missing_share:.1%}" if column.missing_share else "",
                "" if column.skew is None else f"{column.skew:.2f}",
            ]
            for column in self.profile.column_summaries
        ]
        figures = [Column(title, figure=True) for title in ("Distinct", "Missing", "Skew")]
        return Report(
            [
                Sentence(f"{self.profile.rows:,} rows, {self.profile.columns:,} columns", "strong"),
                Table(["Stress", Column("Value", figure=True), "Stressed", "Because of"], stresses),
                Table(["Column", "Kind", *figures], columns),
                Note("To change a kind, give --kind COL=KIND."),
            ]
        )
