"""The result of `run_study`. A terminal gets its main figures, and a page those of the paper."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from synthony_eval.files.documents import Document
from synthony_eval.reports.charts import (
    Axis,
    Point,
    Series,
    legend,
    range_bar,
    range_ends,
    xy_chart,
)
from synthony_eval.reports.parts import (
    Bullets,
    Cell,
    Column,
    Facts,
    Note,
    Only,
    Part,
    Report,
    Row,
    Section,
    Sentence,
    Table,
    Tone,
    Views,
    figure_columns,
    shown,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import asset, count, p_value
from synthony_eval.synthesis.study.study_plan import is_selective
from synthony_eval.synthesis.study.table_results import StudyFindings, TableResult
from synthony_eval.synthesis.study.variant_results import Convention, VariantFigures, VariantResult
from synthony_eval.synthesis.synthesizers.methods import VARIANTS

_Panel = Callable[[TableResult, Convention], Iterator[Section]]

_MEASURES = {"cio": "CIO", "apo": "APO", "kl": "KL", "accuracy": "Accuracy"}
_CONVENTIONS: dict[Convention, str] = {"default": "Default", "authors": "Authors' way"}
_METHODS = ("P Parametric", "D CART", "CP SaturatedPMM", "CC SaturatedCART", "S Sample")
_COLORS = {words: color for color, words in enumerate(_METHODS)}
_OTHER_COLOR = len(_COLORS)
_RANGE = Column("", css="range")


class FailedJob(Document):
    """A job whose releases are missing from the results, and why."""

    table: str
    variant: str
    job: str
    phase: str
    cause: str
    message: str


class Study(Reportable, Document):
    """The result of `run_study`. Print it, or export it."""

    path: Path
    """The file that stores the finished jobs."""
    ran: int
    """How many jobs this call ran."""
    name: str
    description: str
    sha256: str
    """The hash of the definition's file."""
    pool: int
    m: list[int]
    compare_at: int
    jobs: int
    cpu_seconds: float
    failed_jobs: list[FailedJob] = Field(serialization_alias="failed")
    tables: list[TableResult]

    @property
    def failed(self) -> int:
        """How many jobs failed, now or before."""
        return len(self.failed_jobs)

    def as_dict(self) -> dict[str, Any]:
        """Return the results as `--json` prints them."""
        return self.model_dump(mode="json", by_alias=True)

    def report(self) -> Report:
        """Return each table's best variant and main figures, and the jobs that failed."""
        text = yaml.safe_load(asset("synthesis/study/study_text.yaml"))
        failures = [
            f"{j.table}, {j.variant}, {j.job} failed in {j.phase}: {j.message}"
            for j in self.failed_jobs
        ]
        retry = "Their releases are missing from every figure. --retry-failed runs them again."
        failed = [Bullets(failures, "caution"), Note(retry if failures else "")]
        summaries = [_summary(self, table) for table in self.tables]
        return Report(
            [
                Section("Failed jobs", failed, aside=f"{len(failures)} of {self.jobs}"),
                Only(["terminal", "markdown"], [*summaries, Note(text["brief"])]),
                Only(["html"], _page(self, text)),
            ],
            title="Do analyses of synthetic data hold up?",
            lede=self.description or self.name,
            name=f"study: {self.name}",
            glossary=text["glossary"],
        )


def _page(study: Study, text: dict[str, Any]) -> list[Section]:
    def card(name: str, parts: Sequence[Part]) -> Section:
        words = text["cards"][name]
        note = Note(words["note"].format(m=study.compare_at) if parts else "")
        return Section(words["title"], [*parts, note], aside=words.get("source", ""))

    def views(panel: _Panel) -> list[Views]:
        by_label = {
            label: [Section("", panels, panels=True)]
            for way, label in _CONVENTIONS.items()
            if (panels := [s for table in study.tables for s in shown(panel(table, way), "html")])
        }
        return [Views(by_label)] if by_label else []

    facts = {
        t.name: f"{count(t.rows, 'row')}, {count(len(t.regressions), 'regression')}"
        for t in study.tables
    }
    facts |= {"Drawn": f"a pool of {count(study.pool, 'release')}", "Definition": study.sha256[:8]}
    ad_hoc = [panel for table in study.tables for panel in _ad_hoc(table)]
    introduction = [Sentence(text["introduction"].format(m=study.compare_at)), legend(_COLORS)]
    return [
        Section("", [*introduction, Facts(facts, "inline")]),
        card("best", views(_standings)),
        card("claims", views(_claims)),
        card("variants", [_both_ways(table, n > 0) for n, table in enumerate(study.tables)]),
        card("overlap", views(_overlap_charts)),
        card("means", views(_means)),
        card("accuracy", views(_accuracy)),
        card("ad_hoc", [Section("", ad_hoc, panels=True)] if ad_hoc else []),
        card("correlations", views(_correlations)),
        card("predictors", views(_predictors)),
        card("time", views(_time_charts)),
        card("fits", list(map(_fits, study.tables))),
    ]


def _summary(study: Study, table: TableResult) -> Section:
    rows = []
    for variant in table.variants:
        figures = [_with_margin(variant.figures["default"], name) for name in _MEASURES]
        rows.append([variant.code, *figures, _decimal(variant.cpu_seconds_for_100, 1)])
    tallies = [tally for tally in table.findings["default"].tallies if tally.measure == "cio"]
    parts = [
        Sentence(_describe_best(table, "default"), "strong"),
        Table(["Variant", *figure_columns(*_MEASURES.values(), "CPU s for 100")], rows),
        *(Sentence(f"{tally.claim}: {tally.held} of {tally.of}, by CIO.") for tally in tallies),
        Sentence(f"Of {_describe_fits(table)}."),
    ]
    return Section(table.name, parts, aside=f"m = {study.compare_at}, from a pool of {study.pool}")


def _standings(table: TableResult, way: Convention) -> Iterator[Section]:
    findings, rows = table.findings[way], []
    for variant in sorted(table.variants, key=lambda variant: -(variant.figures[way].cio or 0)):
        if (cio := (figures := variant.figures[way]).cio) is not None:
            margin = figures.margins["cio"] or 0
            bar = Cell(chart=range_bar(Axis(0, 1), cio, cio - margin, cio + margin))
            rows.append(_row(variant.code, bar, _with_margin(figures, "cio"), among=findings))
    axis = Column("", css="range", chart=range_ends("0: apart", "1: the same"))
    parts = [Sentence(_describe_best(table, way), "accent")]
    yield Section(table.name, [*parts, Table(["Variant", axis, *figure_columns("CIO")], rows)])


def _claims(table: TableResult, way: Convention) -> Iterator[Section]:
    findings, by_claim = table.findings[way], dict[str, dict[str, Cell]]()
    for tally in findings.tallies:
        share = tally.held / tally.of
        tone: Tone = "good" if share >= 0.75 else "bad" if share <= 0.5 else ""
        cell = Cell(f"{tally.held} of {tally.of}", tone)
        by_claim.setdefault(tally.claim, {})[tally.measure] = cell
    for c in findings.correlations:
        if c.kind == "accuracy":
            by_claim.setdefault("r with accuracy lost", {})[c.measure] = Cell(_decimal(c.r))
    rows = [
        [Cell(claim), *(cells.get(measure, Cell()) for measure in ("cio", "apo", "kl"))]
        for claim, cells in by_claim.items()
    ]
    yield Section(table.name, [Table(["Claim", *figure_columns("CIO", "APO", "KL")], rows)])


def _both_ways(table: TableResult, folded: bool) -> Section:
    has_published = bool(table.findings["default"].rank_correlations)
    titles = [*_CONVENTIONS.values(), *["Published"] * has_published]
    columns = [Column(t, figure=True, group=name) for name in _MEASURES.values() for t in titles]
    rows: list[Row] = []
    for variant in table.variants:
        cells: list[str | Cell] = []
        for measure in _MEASURES:
            cells += [_with_margin(figures, measure) for figures in variant.figures.values()]
            published = getattr(variant.published, measure, None)
            cells += [Cell(_format(published, measure), "soft")] * has_published
        rows.append(_row(variant.code, *cells, among=table.findings["default"]))
    if has_published:
        cells = ["Spearman"]
        for measure in _MEASURES:
            cells += [_decimal(f.rank_correlations[measure]) for f in table.findings.values()]
            cells.append("")
        rows.append(Row(cells, "strong"))
    return Section(table.name, [Table(["Variant", *columns], rows)], folded=folded)


def _overlap_charts(table: TableResult, way: Convention) -> Iterator[Section]:
    for measure, meaning in (("cio", "mean overlap"), ("apo", "share of overlaps above 0.9")):
        curves = {v.code: getattr(v.figures[way], f"{measure}_by_m") for v in _simple(table)}
        series = [
            _series(code, [(m, value) for m, value in curve.items() if value is not None])
            for code, curve in curves.items()
        ]
        ticks = {m: str(m) for curve in curves.values() for m in curve}
        titles = "m, the number of releases combined", f"{_MEASURES[measure]}: {meaning}"
        chart = xy_chart(series, *titles, x_ticks=ticks, log_x=True)
        yield Section(table.name, [chart], aside=_MEASURES[measure])


def _means(table: TableResult, way: Convention) -> Iterator[Section]:
    by_code = {v.code: v.figures[way].means_apo_by_m for v in _simple(table)}
    rows = [_row(code, *map(_shaded, by_m.values())) for code, by_m in by_code.items()]
    sizes = table.variants[0].figures[way].means_apo_by_m
    yield Section(table.name, [Table(["m", *figure_columns(*map(str, sizes))], rows)])


def _accuracy(table: TableResult, way: Convention) -> Iterator[Section]:
    if table.accuracy is not None:
        by_code = {variant.code: variant.figures[way] for variant in _simple(table)}
        bars = _departures(table.accuracy, [figures.accuracy for figures in by_code.values()])
        rows = [
            _row(code, bar, _with_margin(figures, "accuracy"), _percent(figures.same_class))
            for (code, figures), bar in zip(by_code.items(), bars, strict=True)
        ]
        grid = Table(["Variant", _RANGE, *figure_columns("Accuracy", "Alike")], rows)
        yield Section(table.name, [grid], aside=f"real {table.accuracy:.1%}")


def _ad_hoc(table: TableResult) -> Iterator[Section]:
    variants = _simple(table)
    for name, real in table.shares.items():
        bars = _departures(real, [variant.shares[name] for variant in variants])
        rows = [
            _row(variant.code, bar, _percent(variant.shares[name], 2))
            for variant, bar in zip(variants, bars, strict=True)
        ]
        grid = Table(["Variant", _RANGE, *figure_columns("Share")], rows)
        yield Section(table.name, [grid], aside=f"{name}: real {_percent(real, 2)}")
    for column, real_bins in table.distributions.items():
        middles = [(low + high) / 2 for low, high in pairwise(real_bins.edges)]
        real_points = list(zip(middles, real_bins.shares, strict=True))
        series = [Series("real", real_points, color=_OTHER_COLOR, style="band")]
        for variant in variants:
            shares = variant.distributions.get(column, ())
            series.append(_series(variant.code, list(zip(middles, shares, strict=False))))
        chart = xy_chart(series, column, "Share of rows in the bin", labels=False)
        yield Section(table.name, [chart], aside=column)


def _correlations(table: TableResult, way: Convention) -> Iterator[Section]:
    rows = []
    for c in table.findings[way].correlations:
        r, p = Cell(_decimal(c.r), heat=c.r**2), Cell("-" if c.p is None else p_value(c.p), "soft")
        cells: list[str | Cell] = [_MEASURES[c.measure], r, p, _decimal(c.r_without_sample)]
        rows.append(Row(cells, group=f"Against {_MEASURES.get(c.against, c.against)}"))
    yield Section(table.name, [Table(["Measure", *figure_columns("r", "p", "Without S")], rows)])


def _predictors(table: TableResult, way: Convention) -> Iterator[Section]:
    rows = [
        _row(p.code, _shaded(p.simple_apo), _shaded(p.selective_apo), _percent(p.simple_wins, 0))
        for p in table.findings[way].selections
    ]
    columns = figure_columns("Simple", "Selective", "Simple wins")
    yield Section(table.name, [Table(["Variant", *columns], rows)])


def _time_charts(table: TableResult, way: Convention) -> Iterator[Section]:
    dots = {
        variant.code: (variant.cpu_seconds_for_100, apo)
        for variant in table.variants
        if variant.cpu_seconds_for_100 and (apo := variant.figures[way].apo) is not None
    }
    titles = "CPU seconds for 100 releases", "APO: share of overlaps above 0.9"
    for name, selective in (("simple", False), ("selective", True)):
        series = [_series(c, [dot]) for c, dot in dots.items() if is_selective(c) == selective]
        if chart := xy_chart(series, *titles, log_x=True, including=dots.values()):
            yield Section(table.name, [chart], aside=f"{name} predictors")


def _fits(table: TableResult) -> Section:
    rows = [Row(["The real table", *(f"{n:,}" for _, n in table.fits), "", ""], "strong")]
    for v in table.variants:
        rows.append(_row(v.code, *(f"{n:,}" for _, n in v.fits), str(v.releases), str(v.excluded)))
    columns = figure_columns(
        "Fits", "Separated", "Unconverged", "Incomplete", "Releases", "Excluded"
    )
    excluded = count(sum(variant.excluded for variant in table.variants), "release")
    aside = f"of {_describe_fits(table)}; {excluded} excluded"
    return Section(table.name, [Table(["Variant", *columns], rows)], aside=aside, folded=True)


def _describe_fits(table: TableResult) -> str:
    total, *wrong = (sum(getattr(v.fits, name) for v in table.variants) for name, _ in table.fits)
    words = "{}: {:,} separated, {:,} unconverged, {:,} lacking a coefficient"
    return words.format(count(total, "fit"), *wrong)


def _describe_best(table: TableResult, way: Convention) -> str:
    """Return sentences that name the best variant, and say whether its lead is beyond noise."""
    findings = table.findings[way]
    measured = {v.code: v.figures[way] for v in table.variants if v.figures[way].cio is not None}
    if findings.best is None:
        return "No variant has enough releases to be compared."
    best = measured[findings.best]
    lead = f"{findings.best} keeps the regressions best, with a CIO of {_with_margin(best, 'cio')}."
    if best.margins["cio"] is None:
        return f"{lead} One release is too few to measure the noise."
    if level := findings.level_with_best:
        return f"{lead} Its lead over {', '.join(level)} is within noise."
    return f"{lead} Its lead is beyond noise." if len(measured) > 1 else lead


def _simple(table: TableResult) -> list[VariantResult]:
    return [variant for variant in table.variants if not is_selective(variant.code)]


def _color(code: str) -> int:
    method = VARIANTS[code].method if code in VARIANTS else {"S": "Sample"}.get(code)
    return next((n for words, n in _COLORS.items() if words.split()[1] == method), _OTHER_COLOR)


def _series(code: str, points: Sequence[Point]) -> Series:
    is_proper = code in VARIANTS and VARIANTS[code].proper
    return Series(code, points, color=_color(code), style="dashed" if is_proper else "solid")


def _row(code: str, *cells: str | Cell, among: StudyFindings | None = None) -> Row:
    """Return a variant's row, marked if it is the best `among` some findings, or level with it."""
    marks = []
    if among:
        marks = ["best"] if code == among.best else ["level"] * (code in among.level_with_best)
    return Row([Cell(code, marks=marks), *cells], data={"color": str(_color(code))})


def _departures(real: float | None, values: Sequence[float | None]) -> list[Cell]:
    """Return a bar for each value, which runs to it from the real table's."""
    axis = Axis.around(value for value in (real, *values) if value is not None)
    return [
        Cell() if real is None or x is None else Cell(chart=range_bar(axis, x, real, x, guide=True))
        for x in values
    ]


def _shaded(value: float | None) -> Cell:
    return Cell(_decimal(value), heat=value or 0)


def _with_margin(figures: VariantFigures, measure: str) -> str:
    """Format a measure with the reach of its 95% interval, such as `0.88 ± 0.02`."""
    value = _format(getattr(figures, measure), measure)
    if (margin := figures.margins[measure]) is None:
        return value
    # A margin that would round to nothing is shown as the last digit, which errs on the wide side.
    return f"{value} ± {_format(max(margin, 0.001 if measure == 'accuracy' else 0.01), measure)}"


def _format(value: float | None, measure: str) -> str:
    return _percent(value) if measure == "accuracy" else _decimal(value)


def _decimal(value: float | None, places: int = 2) -> str:
    return "-" if value is None else f"{value:z,.{places}f}"


def _percent(value: float | None, places: int = 1) -> str:
    return "-" if value is None else f"{value:.{places}%}"
