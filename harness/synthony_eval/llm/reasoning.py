"""The reasoning that a model writes into its reply, which is no part of its answer.

Gemma 4 writes `<|channel>thought ... <channel|>`. gpt-oss writes OpenAI's harmony format, with
reasoning in the channel `analysis`, tool calls in `commentary` and the answer in `final`. A server
that strips special tokens leaves only the names: `analysis...assistantfinal...`.
"""

import re

_TAG = re.compile(
    r"(?P<opens>(?i:[<\[]think[>\]]|<(?:thinking|thought|reasoning|scratchpad)>)"
    r"|<\|channel\|?>(?:thought|analysis)|\A\s*+analysis(?=[A-Z]))"
    r"|(?i:[<\[]/think[>\]]|</(?:thinking|thought|reasoning|scratchpad)>)|<channel\|>"
    r"|<\|channel\|>final[^{\n]{0,40}?<\|message\|>|assistantfinal(?: ?json)?"
    r"|(?:<\|channel\|>|assistant)commentary"
    # A tag inside a JSON value is only text.
    r'|(?P<value>"\s*+:\s*+"(?:[^"\\\n]|\\.)*+")'
)
_END_OF_TURN = re.compile(r"(?:<\|(?:return|end|call|im_end|eot_id|eom_id)\|>|<turn\|>)\s*+\Z")


def without_reasoning(text: str) -> str | None:
    """Return the text outside reasoning blocks, or None if one is never closed."""
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _TAG.finditer(text):
        if tag["value"]:
            continue
        if not tag["opens"]:
            # Some chat templates open the block in the prompt, so only its end is in the reply.
            kept = kept if thinking else []
            position, thinking = tag.end(), False
        elif not thinking:
            kept.append(text[position : tag.start()].removesuffix("<|start|>assistant"))
            thinking = True
    return None if thinking else _END_OF_TURN.sub("", "\n".join([*kept, text[position:]]))


def has_unmarked_reasoning(text: str) -> bool:
    """Return whether a reply opens with reasoning whose end is not marked.

    That is Gemma's channel with its tokens stripped, where only the word `thought` remains.
    """
    return text.lstrip().startswith("thought\n")
