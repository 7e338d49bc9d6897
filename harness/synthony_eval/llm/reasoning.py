"""The reasoning that a model writes into its reply, which is no part of its answer."""

import re

_REASONING_TAG = re.compile(
    r"[<\[](?P<closes>/)?(?:think[>\]]|(?:thinking|thought|reasoning|scratchpad)>)"
    r"|<\|channel\|>(?:analysis|(?P<final>final))<\|message\|>"
    # A tag inside a JSON value is only text.
    r'|(?P<value>"\s*+:\s*+"(?:[^"\\\n]|\\.)*+")',
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str | None:
    """Return the text outside reasoning blocks, or None if one is never closed."""
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _REASONING_TAG.finditer(text):
        if tag["value"]:
            continue
        if tag["closes"] or tag["final"]:
            # Some chat templates open the block in the prompt, so only its end is in the reply.
            kept = kept if thinking else []
            position, thinking = tag.end(), False
        elif not thinking:
            kept.append(text[position : tag.start()])
            thinking = True
    return None if thinking else "\n".join([*kept, text[position:]])
