"""The base class that gives a result every format, from the one report that it builds."""

from collections.abc import Iterator
from textwrap import shorten
from typing import TYPE_CHECKING

from synthony_eval.reports.parts import Report, Sentence, leaves

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions
    from rich.text import Text

_TEXT_WIDTH = 100


class Reportable:
    """A result that prints with `print` or rich, shows in a notebook, and exports itself.

    A dataclass needs `repr=False` to keep this `repr`, and a pydantic model lists this base first.
    Each renderer is imported when it is first used.
    """

    def report(self) -> Report:
        """Return the parts that every format draws."""
        raise NotImplementedError

    def to_markdown(self) -> str:
        """Return the result as Markdown, such as for a pull request."""
        from synthony_eval.reports.markdown import render_markdown

        return render_markdown(self.report())

    def to_html(self) -> str:
        """Return the result as one page that needs no other file and no network."""
        from synthony_eval.reports.html import render_page

        return render_page(self.report())

    def _repr_html_(self) -> str:
        from synthony_eval.reports.html import render_fragment

        return render_fragment(self.report())

    def __rich_console__(self, console: "Console", options: "ConsoleOptions") -> Iterator["Text"]:
        from synthony_eval.reports.terminal import render_lines

        return render_lines(self.report().parts, options.max_width)

    def __str__(self) -> str:
        from synthony_eval.reports.terminal import render_lines

        return "\n".join(line.plain for line in render_lines(self.report().parts, _TEXT_WIDTH))

    def __repr__(self) -> str:
        from synthony_eval.reports.text import one_line

        sentences = [p for p in leaves(self.report().parts, "terminal") if isinstance(p, Sentence)]
        leading = [sentence for sentence in sentences if sentence.tone in ("strong", "alarm")]
        about = [shorten(one_line(sentence.text), 160) for sentence in (leading or sentences)[:1]]
        return f"<{': '.join([type(self).__name__, *about])}>"
