"""Find the column names of a CSV file or a sheet: below any titles, and above any row of units."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.cells import Reading, TextRow, is_gap, quoted
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric

HEAD_ROWS = 200
"""How many rows are enough to tell how a file is laid out."""

_MAX_TITLE_ROWS = 50
_MAX_FURTHER_ROWS = 3
_SHAPE_ROWS = 30
_FEW_LABELS = 10
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T][\d:.+Z -]+)?")
_WHOLE = re.compile(r"-?\d{1,18}(\.0*)?")
_YEAR = re.compile(r"(1[89]|20)\d\d(\.0*)?")
_BOUND = re.compile(r"[<>≤≥]=? ?[\d.,]+")
_UNNAMED = re.compile(r"Unnamed: \d+")
_UNIT_SIGN = re.compile("[$€£¥₹%‰°]")
_DASHES = "-\u2013\u2014"
_BRACKETED = re.compile(r"\(.+\)|\[.+\]|\{.+\}")


@dataclass(frozen=True)
class HeaderRows:
    """The column names, and where the data begins."""

    names: list[str]
    """One for each cell of a row of data. A column without a name has an empty one."""
    number: int | None
    """The number of the row that holds the names, or None if there is none."""
    end: int
    """The number of the last row above the data."""
    further: tuple[TextRow, ...] = ()
    """The rows below the names that are certainly no data, and so can be copied into a release."""


def find_header(head: list[TextRow], reading: Reading) -> HeaderRows:
    """Return the header, given the file's first rows that are not blank.

    Raises:
        InputError: If there are no rows, or the first row seems to be data.
    """
    source, unit, chosen = reading.source, reading.unit, reading.options.header_row
    if not head and not chosen:
        raise InputError(f"{source} is empty.")
    at = known = find_expected_header(head, reading.expected) if reading.expected else None
    if at is None and not reading.options.header:
        reading.check_width(width := usual_width(head))
        return HeaderRows([f"column_{place + 1}" for place in range(width)], None, 0)
    if at is None and chosen and not (head and head[0].number == chosen):
        raise InputError(
            f"{source}, {unit} {chosen}, is empty, so it cannot hold the column names. "
            f"--header-row counts every {unit} from 1, empty ones too."
        )
    if at is None:
        at = 0 if chosen else _first_row_below_titles(head)
    header, *body = head[at:]
    reading.check_width(len(header.filled))
    if not body:
        raise InputError(f"{source} has a header and no rows.")
    names = _align_names(header.cells, body)
    # Qualtrics exports each column's question, and then its id as JSON.
    is_export = len(body) > 1 and any(cell.startswith('{"ImportId"') for cell in body[1].cells)
    if known is None and not (chosen or is_export) and (cause := _sign_of_data(names, body)):
        other = "N if another row holds" if at else f"{header.number} if it does hold"
        raise InputError(
            f"{source} seems to have no header: {unit} {header.number} {cause}. Give --no-header "
            f"if there are no column names, or --header-row {other} them."
        )
    if at and not chosen:
        reading.note(
            f"the column names were taken from {unit} {header.number}, and what is above it, from "
            f"{quoted(head[0].cells[head[0].filled[0]])} on, was skipped. "
            "If that is wrong, give --header-row."
        )
    if _is_rule(body[0], body[1:]):
        return HeaderRows(names, header.number, body[0].number)
    if is_export or _is_subheader(names, body[0], body[1:]):
        labels = tuple(body[: 2 if is_export else 1])
        end = labels[-1].number
        reading.note(f"the header goes on to {unit} {end}, so the data begins below it.")
        return HeaderRows(names, header.number, end, labels)
    if units := _rows_of_units(names, body, reading):
        reading.note(
            f"{' and '.join(f'{unit} {row.number}' for row in units)} had words above columns of "
            "numbers. Such a row of units or labels is skipped. If it holds the column names, give "
            f"--header-row {units[0].number}."
        )
    # Such a row may be a person's, with words for numbers, so a release does not get it.
    return HeaderRows(names, header.number, [header, *units][-1].number)


def _rows_of_units(names: list[str], body: list[TextRow], reading: Reading) -> list[TextRow]:
    """Return the first rows below the names that hold units, questions or codes, and no data."""
    for count in range(min(_MAX_FURTHER_ROWS, len(body)), 0, -1):
        rows, below = body[:count], body[count:]
        may_be_units = all(_may_be_units(row, below) for row in rows)
        if may_be_units and not any(_holds_data(names, row, below, reading) for row in rows):
            return rows
    return []


def _is_subheader(names: list[str], row: TextRow, below: list[TextRow]) -> bool:
    """Return whether a row completes the names, as the choices do below a survey's questions."""
    # A row of data opens with its id or its number, and this one with nothing.
    if len(row.cells) != len(names) or row.cells[0]:
        return False
    if all(names[place] for place in row.filled):
        # SurveyMonkey writes these below questions that take one answer.
        return {row.cells[place] for place in row.filled} <= {"Response", "Open-Ended Response"}
    for place in row.filled:
        # A ticked choice is exported as its own name.
        values = set(_column(below, place)) - {""}
        if (row.cells[place] in values and len(values) > 1) or (
            names[place] and _is_figure(row.cells[place]) and values != {row.cells[place]}
        ):
            return False
    return any(
        names[place] and not row.cells[place] and all(_column(below, place))
        for place in _figure_columns(below, len(names))
    )


def find_expected_header(head: list[TextRow], expected: Iterable[str]) -> int | None:
    """Return the position of the first row that holds all the expected names, or None."""
    names = {name.strip() for name in expected if not _UNNAMED.fullmatch(name)}
    return next((at for at, row in enumerate(head) if names <= set(row.cells)), None)


def usual_width(rows: list[TextRow]) -> int:
    """Return the commonest number of cells in a row, and the larger of two that tie."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _first_row_below_titles(head: list[TextRow]) -> int:
    width = usual_width(head)
    for at, row in enumerate(head[: min(_MAX_TITLE_ROWS, len(head) - 1)]):
        below = [other for other in head[at + 1 :] if len(other.cells) == width]
        if not _is_title(row, below, width):
            return at
    return 0


def _is_title(row: TextRow, below: list[TextRow], width: int) -> bool:
    """Return whether a row is a title or a row of group names, rather than the header."""
    if not below:
        return False
    filled = row.filled
    if filled[-1] >= width:
        # Without numbers to tell by, this may be the header of rows that lack their last cells.
        is_words = not any(map(looks_numeric, below[0].cells))
        return is_words and bool(_figure_columns(below[1:], width))
    names = _align_names(row.cells, below)
    if filled[-1] > 1 and _is_subheader(names, below[0], below[1:]):
        return False
    used = [place for place in range(width) if any(other.cells[place] for other in below)]
    # R and pandas leave the first column, of row labels, without a name.
    if all(names[place] for place in used[1:]) and (len(filled) > 1 or names[used[-1]]):
        # Group names are repeated over their columns, and the real names come next.
        repeats = len({row.cells[place] for place in filled}) < len(filled)
        return repeats and _is_row_of_words(below[0], below[1:])
    is_short = len(filled) <= max(2, len(used) / 2) and not (names[used[0]] and names[used[-1]])
    return is_short or _is_row_of_words(below[0], below[1:])


def _align_names(cells: list[str], body: list[TextRow]) -> list[str]:
    """Return the header's cells, padded or cut to the width of the rows below."""
    width = usual_width(body)
    rows = [row.cells for row in body if len(row.cells) == width]
    if len(cells) == width - 1 > 1 and any(row[-1] for row in rows):
        # R's write.table has no cell at all above its row labels.
        labelled = len({row[0] for row in rows}) == len(rows) > 1
        return ["", *cells] if labelled and all(cells) else [*cells, ""]
    if any(cells[width:]):
        return cells
    return cells[:width] + [""] * (width - len(cells))


def _column(rows: list[TextRow], place: int) -> list[str]:
    return [row.cells[place] for row in rows if len(row.cells) > place]


def _figure_columns(rows: list[TextRow], width: int) -> list[int]:
    """Return the positions of the columns that hold figures, that is, numbers or dates."""

    def holds_figures(place: int) -> bool:
        present = [cell for cell in _column(rows[:30], place) if not is_gap(cell)]
        # One word may be a total's label, or a stray that is reported later.
        words = sum(not _is_figure(cell) for cell in present)
        return len(present) > words and words <= (len(present) > 3)

    return [place for place in range(width) if holds_figures(place)]


def _above_figures(cells: list[str], below: list[TextRow]) -> list[int]:
    """Return the positions of the cells that hold something above a column of figures."""
    return [place for place in _figure_columns(below, len(cells)) if not is_gap(cells[place])]


def _is_figure(cell: str) -> bool:
    return looks_numeric(cell) or _DATE.fullmatch(cell) is not None


def _is_row_of_words(row: TextRow, below: list[TextRow]) -> bool:
    """Return whether a row has only words, found nowhere else, above the columns of figures."""
    if any(map(_is_figure, row.cells)):
        return False
    words = _above_figures(row.cells, below)
    if any(row.cells[place] in _column(below, place) for place in words):
        return False
    return len(words) > 1 or any(_BRACKETED.fullmatch(row.cells[place]) for place in words)


def _may_be_units(row: TextRow, below: list[TextRow]) -> bool:
    """Return whether a row has words above figures. One will do if it is $ or among dashes."""
    if any(map(_is_figure, row.cells)):
        return False
    if _is_row_of_words(row, below):
        return True
    units = [place for place in row.filled if row.cells[place].strip(_DASHES)]
    above = set(units) & set(_figure_columns(below, len(row.cells)))
    if not above or any(is_gap(row.cells[place]) for place in above):
        return False
    # A question's text also stands out above a column of a few answers.
    answers = (_column(below, place) for place in row.filled if place not in above)
    if any(len(set(cells)) <= min(_FEW_LABELS, len(cells) / 10) for cells in answers):
        return True
    has_sign = any(_UNIT_SIGN.search(row.cells[place]) for place in above)
    return has_sign or len(units) == 1 < len(row.filled)


def _is_rule(row: TextRow, below: list[TextRow]) -> bool:
    """Return whether a row has only single dashes, which underline names or mean "no unit"."""
    if not set(row.cells) <= {"", *_DASHES}:
        return False
    measured = _figure_columns(below, len(row.cells))
    labelled = (place for place in row.filled if place not in measured)
    return bool(measured) and not any("-" in _column(below, place) for place in labelled)


def _holds_data(names: list[str], row: TextRow, below: list[TextRow], reading: Reading) -> bool:
    """Return whether a row holds a known value or an email address, as units never do."""
    return any(
        cell in (*reading.options.missing, *reading.expected.get(name, ()), *_column(below, place))
        or _BOUND.fullmatch(cell)
        or _shape(cell) == "@"
        for place, (name, cell) in enumerate(zip(names, row.cells, strict=False))
        if not is_gap(cell)
    )


def _sign_of_data(names: list[str], body: list[TextRow]) -> str | None:
    """Return why the supposed names look like a row of data, or None if they do not."""
    above = _above_figures(names, body)
    figures = [names[place] for place in above]
    columns = [_column(body, place) for place in above]
    if figures and all(map(_is_like_below, figures, columns)):
        return None if _are_names(figures, columns) else f"holds the value {quoted(figures[0])}"
    recurring = []
    for place, name in enumerate(names):
        labels = set(_column(body, place))
        # A ticked box is often exported as its column's name, and an unticked one as nothing.
        if name and name in labels and len({label for label in labels if not is_gap(label)}) > 1:
            recurring.append(name)
    copies = sum(row.cells == names for row in body)
    if len(recurring) >= max(2, len(names) / 2) and not (copies and above):
        return f"holds {quoted(recurring[0])}, which is also a value in its column"
    # Names such as Q1, Q2, Q3 may stand above answers such as A1.
    if len({re.sub(r"\d+", "", name) for name in names}) == 1 < len(names):
        return None
    rows = [row for row in body[:_SHAPE_ROWS] if row.cells != names]
    pairs = [(name, _column(rows, place)) for place, name in enumerate(names)]
    fits = not above and not any(_stands_out(*pair) for pair in pairs)
    for name, below in (pair for pair in pairs if fits or "@" in pair[0]):
        if _is_like_codes(name, below) or (name in recurring and not copies):
            return f"holds {quoted(name)}, which looks like the values below it"
    return None


def _shape(cell: str) -> str:
    """Return a cell's kinds of character, such as `A9 9A` for a postcode."""
    kinds = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell
    )
    return "@" if re.fullmatch(r"\S+@\S+\.\w+", cell) else "".join(k for k, _ in groupby(kinds))


def _is_like_codes(name: str, below: list[str]) -> bool:
    """Return whether a name has digits or is an email address, and is shaped like those below."""
    shape = _shape(name)
    return bool({"9", "@"} & set(shape)) and 4 * [*map(_shape, below)].count(shape) > len(below)


def _stands_out(name: str, below: list[str]) -> bool:
    """Return whether most of the cells below share a shape, and none has the name's."""
    shapes = Counter(_shape(cell) for cell in below if not is_gap(cell))
    is_regular = 5 * max(shapes.values(), default=0) > 4 * shapes.total()
    return is_regular and not is_gap(name) and _shape(name) not in shapes


def _is_like_below(name: str, below: list[str]) -> bool:
    """Return whether a name is a number above numbers, or a date above dates."""
    is_like = looks_numeric if looks_numeric(name) else _DATE.fullmatch
    return bool(is_like(name)) and any(map(is_like, below))


def _are_names(figures: list[str], columns: list[list[str]]) -> bool:
    """Return whether numbers are column names, as years above other numbers and 0, 1, 2 are."""
    if not all(map(_WHOLE.fullmatch, figures)) or len(set(figures)) < len(figures):
        return False
    steps = {float(second) - float(first) for first, second in pairwise(figures)}
    if len(figures) > 2 and len(steps) == 1:
        return True
    if all(map(_YEAR.fullmatch, figures)):
        years = (all(_YEAR.fullmatch(cell) or is_gap(cell) for cell in below) for below in columns)
        return len({step > 0 for step in steps}) < 2 and not any(years)
    # Any two numbers are evenly spaced, so these must also be written unlike those below.
    alike = (
        any(len(cell) == len(figure) and _WHOLE.fullmatch(cell) for cell in below)
        for figure, below in zip(figures, columns, strict=True)
    )
    return len(figures) == 2 and not (all(alike) if steps == {1} else any(alike))
