"""Every rule that we know a provider to enforce on a request, applied all at once.

Each rule names its source. A request that breaks one gets a 400 in that provider's words.
"""

import json
import re
from itertools import pairwise

SCHEMAS_A_MINUTE = 20


class Rules:
    def __init__(self):
        self._compiled = {}
        self._issued = {}

    def broken_by(self, seen):
        """The provider's message for the first rule that a request breaks, if any."""
        checks = [self._new_schema(seen)]
        if seen.wire in ("openai", "ollama"):
            checks += [_turn_order(seen.messages), _tool_history(seen)]
        elif seen.wire == "responses":
            checks.append(self._items_unchanged(seen.body["input"]))
        elif seen.wire == "anthropic":
            checks.append(self._blocks_unchanged(seen.messages))
        return next((message for check in checks for message in check), None)

    def note_answer(self, wire, body):
        blocks = body.get({"anthropic": "content", "responses": "output"}.get(wire))
        if blocks and (mark := blocks[0].get("signature") or blocks[0].get("encrypted_content")):
            self._issued[mark] = blocks

    def _new_schema(self, seen):
        """Anthropic compiles 20 new schemas a minute.

        There is no official page. Its users quote the error, with 20 or 50 as the figure: search
        GitHub for "Grammar compilation rate limit exceeded".
        """
        body = seen.body
        schema = body.get("response_format") or body.get("output_format") or body.get("format")
        schema = schema or body.get("output_config", {}).get("format") or body.get("text")
        if not schema or (key := json.dumps(schema)) in self._compiled:
            return
        if sum(seen.time - then < 60 for then in self._compiled.values()) >= SCHEMAS_A_MINUTE:
            yield (
                "Grammar compilation rate limit exceeded. Organization 1 exceeded limit: "
                f"{SCHEMAS_A_MINUTE} compilations per minute. You can try again later."
            )
        else:
            self._compiled[key] = seen.time

    def _blocks_unchanged(self, messages):
        """Claude's blocks come back as they were, in their order.

        Source: Anthropic's error, as quoted in BerriAI/litellm#23093 and enricoros/big-AGI#966.
        """
        for message in messages:
            blocks = message["content"] if message["role"] == "assistant" else ()
            marks = (block.get("signature") for block in blocks if isinstance(block, dict))
            if any(self._issued.get(mark, blocks) != blocks for mark in marks):
                yield "`thinking` blocks in the latest assistant message cannot be modified."

    def _items_unchanged(self, items):
        """A response's items come back as they were, with each message's `phase`.

        Source: the reference of `MessagePhase` in the Responses API. OpenAI lets the answers get
        worse without a word, where this server refuses.
        """
        for position, item in enumerate(items):
            issued = self._issued.get(item.get("encrypted_content"), [])
            if items[position : position + len(issued)] != issued:
                yield "The items of an earlier response were changed."


def _turn_order(messages):
    """Turns alternate, none is empty, and no user turn follows a tool's.

    Sources: Gemma's and Mistral's chat templates ("Conversation roles must alternate"), and
    `protocol/instruct/validator.py` in mistralai/mistral-common (see its issue 169).
    """
    may_follow = {
        None: ("system", "developer", "user"),
        "system": ("user",),
        "developer": ("user",),
        "user": ("assistant",),
        "assistant": ("user", "tool"),
        "tool": ("assistant", "tool"),
    }
    for before, role in pairwise([None, *(message["role"] for message in messages)]):
        if role not in may_follow[before]:
            yield f"Unexpected role '{role}' after role '{before}'"
    for message in messages:
        if message["role"] == "assistant" and not (
            message.get("content") or "tool_calls" in message
        ):
            yield "Assistant message must have either content or tool_calls, but not none."


def _tool_history(seen):
    """Each earlier call has a JSON object as its arguments, a valid id and one result.

    Sources: `_postprocess_messages` in vLLM's `entrypoints/chat_utils.py` (see its issue 43995),
    and mistral-common's validator, which takes an id of nine letters and digits.
    """
    calls = [call for message in seen.messages for call in message.get("tool_calls") or ()]
    if len(calls) != sum(message["role"] == "tool" for message in seen.messages):
        yield "Not the same number of function calls and responses"
    for call in calls if seen.wire == "openai" else ():
        try:
            json.loads(call["function"]["arguments"]).items()
        except (ValueError, AttributeError) as error:
            yield str(error)
        if not re.fullmatch(r"[A-Za-z0-9]{9}|call_\d+", call["id"]):  # The latter are our own.
            yield f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
