"""Guidance: the block of plain text that a search evolves, at the end of the system message.

The template around it is fixed, so no proposal can break the prompt or read another variable.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from synthony_eval.agents.prompts import Prompt
from synthony_eval.llm.chat import Reply
from synthony_eval.reports.console import printable

HEADING = "# Guidance"

_LONGEST = 4000
_FENCED = re.compile(r"```(?:[\w-]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_THOUGHT = re.compile(r"\A.*</think>", re.DOTALL)
_JINJA_OPENING = re.compile(r"\{(?=[{%#])")

_REFLECTION = """\
A model predicts which synthesizers of tabular data will do best on a table. You write guidance \
that is added to its instructions, to make its rankings better.

<instructions>
{instructions}
</instructions>

<current_guidance>
{guidance}
</current_guidance>

With that guidance, it was asked these cases.

{cases}

Write new guidance to replace the current one. Keep what helps, and correct the worst mistakes. \
It will be used on other tables, so give general rules, in terms of what the model is told about \
the intent and the table. Do not change the form of its answer. Use at most 200 words, and put \
them between two lines of three backticks."""


def with_guidance(prompt: Prompt, guidance: str) -> Prompt:
    """Return a prompt whose system message ends with this guidance, if there is any."""
    if not guidance:
        return prompt
    block = f"{{% set system %}}\n{HEADING}\n{guidance}\n{{% endset %}}\n"
    return Prompt(replace(prompt.source, text=f"{prompt.source.text.rstrip()}\n{block}"))


def reflection_message(instructions: str, guidance: str, cases: Sequence[str]) -> str:
    """Return the message that asks for better guidance, given the feedback on some cases."""
    return _REFLECTION.format(
        instructions=instructions or "None.",
        guidance=guidance or "None yet.",
        cases="\n\n".join(f"<case>\n{case}\n</case>" for case in cases),
    )


def read_guidance(reply: Reply) -> str:
    """Return the guidance that a reply proposes, as text that Jinja leaves alone, or "" if none."""
    text = printable(_THOUGHT.sub("", reply.text))
    if "<think>" in text:
        return ""
    blocks = [block for block in _FENCED.findall(text) if block.strip()]
    text = blocks[-1] if blocks else text.replace("```", "")
    if reply.cut_off or len(text) > _LONGEST:
        text = text[: text.rfind(".", 0, _LONGEST) + 1]
    return _JINJA_OPENING.sub("{ ", text).strip()
