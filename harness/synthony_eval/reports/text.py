"""Text that reports share: formatted figures, other people's text as one line, and assets."""

from importlib.resources import files

from synthony_eval.reports.console import printable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun, such as "1 table" or "1,200 tables"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def p_value(p: float) -> str:
    """Format a p-value to three decimals."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(cost: float | None) -> str:
    """Format a cost so that neither a tiny nor an unknown one reads as free."""
    if cost is None:
        return "unknown"
    return "<$0.0001" if 0 < cost < 1e-4 else f"${cost:,.{4 if 0 < cost < 1 else 2}f}"


def one_line(text: str) -> str:
    """Return the text as one line that holds no terminal codes."""
    return printable(text).replace("\n", " ").replace("\t", " ")


def asset(name: str) -> str:
    """Return the text of a template, style or script, by its path within `synthony_eval`."""
    return files("synthony_eval").joinpath(name).read_text(encoding="utf-8")
