"""Find the column names of a CSV file or a sheet: below any titles, and above any row of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from synthony_eval.errors import InputError
from synthony_eval.synthesis.tables.read.number_cells import looks_numeric
from synthony_eval.synthesis.tables.read.options import Notes, ReadOptions, quoted
from synthony_eval.synthesis.tables.read.spellings import is_gap
from synthony_eval.synthesis.tables.read.text_grid import ExpectedColumns, TextRow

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
    further: Sequence[TextRow] = ()
    """The rows below the names that are certainly no data, and so can be copied into a release."""


def find_header(
    head: Sequence[TextRow],
    unit: str,
    options: ReadOptions,
    notes: Notes,
    expected: ExpectedColumns | None,
) -> HeaderRows:
    """Return the header, given the file's first rows that are not blank.

    `unit` is what a message calls a row: "line" in a text file and "row" in a sheet.

    Raises:
        InputError: If there are no rows, or the first row seems to be data.
    """
    if not head and not options.header_row:
        raise InputError(f"{notes.source} is empty.")
    at = find_expected_header(head, expected) if expected else None
    if at is None and not options.header:
        width = usual_width(head)
        options.check_width(width, notes.source)
        return HeaderRows([f"column_{place + 1}" for place in range(width)], None, 0)
    guessed = at is None and options.header_row is None
    if at is None:
        at = (
            _first_row_below_titles(head)
            if guessed
            else _chosen_row(head, unit, options, notes.source)
        )
    header, body = head[at], head[at + 1 :]
    options.check_width(len(header.filled), notes.source)
    if not body:
        raise InputError(f"{notes.source} has a header and no rows.")
    names = _align_names(header.cells, body)
    # Qualtrics exports each column's question, and then its id as JSON.
    is_export = len(body) > 1 and any(cell.startswith('{"ImportId"') for cell in body[1].cells)
    if guessed and not is_export:
        _refuse_headerless(names, body, f"{unit} {header.number}", notes.source, below_title=at > 0)
    if at and options.header_row is None:
        notes.add(
            f"the column names were taken from {unit} {header.number}, and what is above it, from "
            f"{quoted(head[0].cells[head[0].filled[0]])} on, was skipped. "
            "If that is wrong, give --header-row."
        )
    if _is_rule(body[0], body[1:]):
        return HeaderRows(names, header.number, body[0].number)
    if is_export or _is_subheader(names, body[0], body[1:]):
        labels = body[: 2 if is_export else 1]
        notes.add(f"the header goes on to {unit} {labels[-1].number}, so the data begins below it.")
        return HeaderRows(names, header.number, labels[-1].number, labels)
    further = _further_rows(names, body, options, expected or {})
    if further:
        notes.add(
            f"{' and '.join(f'{unit} {row.number}' for row in further)} had words above columns of "
            "numbers. Such a row of units or labels is skipped. If it holds the column names, give "
            f"--header-row {further[0].number}."
        )
    # Such a row may be a person's, with words for numbers, so a release does not get it.
    return HeaderRows(names, header.number, further[-1].number if further else header.number)


def _further_rows(
    names: list[str], body: Sequence[TextRow], options: ReadOptions, expected: ExpectedColumns
) -> Sequence[TextRow]:
    """Return the first rows below the names that hold units, questions or codes, and no data."""
    for count in range(min(_MAX_FURTHER_ROWS, len(body)), 0, -1):
        below = body[count:]
        if all(
            _may_be_units(row, below) and not _holds_data(names, row, below, options, expected)
            for row in body[:count]
        ):
            return body[:count]
    return ()


def _is_subheader(names: list[str], row: TextRow, below: Sequence[TextRow]) -> bool:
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


def find_expected_header(head: Sequence[TextRow], expected: ExpectedColumns) -> int | None:
    """Return the position of the first row that holds all the expected names, or None."""
    names = {name.strip() for name in expected if not _UNNAMED.fullmatch(name)}
    return next((at for at, row in enumerate(head) if names <= set(row.cells)), None)


def usual_width(rows: Sequence[TextRow]) -> int:
    """Return the commonest number of cells in a row, and the larger of two that tie."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _chosen_row(head: Sequence[TextRow], unit: str, options: ReadOptions, source: str) -> int:
    for at, row in enumerate(head):
        if row.number == options.header_row:
            return at
    raise InputError(
        f"{source}, {unit} {options.header_row}, is empty, so it cannot hold the column names. "
        f"--header-row counts every {unit} from 1, empty ones too."
    )


def _first_row_below_titles(head: Sequence[TextRow]) -> int:
    width = usual_width(head)
    for at, row in enumerate(head[: min(_MAX_TITLE_ROWS, len(head) - 1)]):
        below = [other for other in head[at + 1 :] if len(other.cells) == width]
        if not _is_title(row, below, width):
            return at
    return 0


def _is_title(row: TextRow, below: Sequence[TextRow], width: int) -> bool:
    """Return whether a row is a title or a row of group names, rather than the header."""
    if not below:
        return False
    filled = row.filled
    if filled[-1] >= width:
        # Without numbers to tell by, this may be the header of rows that lack their last cells.
        return not any(map(looks_numeric, below[0].cells)) and bool(
            _figure_columns(below[1:], width)
        )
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


def _align_names(cells: list[str], body: Sequence[TextRow]) -> list[str]:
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


def _column(rows: Sequence[TextRow], place: int) -> list[str]:
    return [row.cells[place] for row in rows if len(row.cells) > place]


def _figure_columns(rows: Sequence[TextRow], width: int) -> list[int]:
    """Return the positions of the columns that hold figures, that is, numbers or dates."""

    def holds_figures(place: int) -> bool:
        present = [cell for cell in _column(rows[:30], place) if not is_gap(cell)]
        # One word may be a total's label, or a stray that is reported later.
        words = sum(not _is_figure(cell) for cell in present)
        return len(present) > words and words <= (len(present) > 3)

    return [place for place in range(width) if holds_figures(place)]


def _is_figure(cell: str) -> bool:
    return looks_numeric(cell) or _DATE.fullmatch(cell) is not None


def _is_row_of_words(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Return whether a row has only words, found nowhere else, above the columns of figures."""
    if any(map(_is_figure, row.cells)):
        return False
    words = [
        place for place in _figure_columns(below, len(row.cells)) if not is_gap(row.cells[place])
    ]
    if any(row.cells[place] in _column(below, place) for place in words):
        return False
    return len(words) > 1 or any(_BRACKETED.fullmatch(row.cells[place]) for place in words)


def _may_be_units(row: TextRow, below: Sequence[TextRow]) -> bool:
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


def _is_rule(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Return whether a row has only single dashes, which underline names or mean "no unit"."""
    if not set(row.cells) <= {"", *_DASHES}:
        return False
    measured = _figure_columns(below, len(row.cells))
    labelled = (place for place in row.filled if place not in measured)
    return bool(measured) and not any("-" in _column(below, place) for place in labelled)


def _holds_data(
    names: list[str],
    row: TextRow,
    below: Sequence[TextRow],
    options: ReadOptions,
    expected: ExpectedColumns,
) -> bool:
    """Return whether a row holds a known value or an email address, as units never do."""
    return any(
        cell in (*options.missing, *expected.get(name, ()), *_column(below, place))
        or _BOUND.fullmatch(cell)
        or _shape(cell) == "@"
        for place, (name, cell) in enumerate(zip(names, row.cells, strict=False))
        if not is_gap(cell)
    )


def _refuse_headerless(
    names: list[str], body: Sequence[TextRow], place: str, source: str, below_title: bool
) -> None:
    if cause := _sign_of_data(names, body):
        other = "another row holds them" if below_title else "it does hold them"
        raise InputError(
            f"{source} seems to have no header: {place} {cause}. Give --no-header if there are no "
            f"column names, or --header-row {'N' if below_title else place.split()[1]} if {other}."
        )


def _sign_of_data(names: list[str], body: Sequence[TextRow]) -> str | None:
    """Return why the supposed names look like a row of data, or None if they do not."""
    above = [place for place in _figure_columns(body, len(names)) if not is_gap(names[place])]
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
        is_ordered = len({step > 0 for step in steps}) < 2
        return is_ordered and not any(map(_holds_years, columns))
    if len(figures) != 2:
        return False
    # Any two numbers are evenly spaced, so these must also be written unlike those below.
    alike = map(_has_same_digits, figures, columns)
    return not (all(alike) if steps == {1} else any(alike))


def _holds_years(cells: list[str]) -> bool:
    return all(_YEAR.fullmatch(cell) or is_gap(cell) for cell in cells)


def _has_same_digits(figure: str, below: list[str]) -> bool:
    return any(len(cell) == len(figure) and _WHOLE.fullmatch(cell) for cell in below)
