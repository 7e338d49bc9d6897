"""Decoding that can only give a valid ranking.

Each place goes to a name in proportion to the model's probability for the whole of it, closing
quote included. Masking token by token would be biased: names that share a first token would pool
their mass, and a name would gain all the mass of other words that merely begin like it.
"""

import json
from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
import torch

from synthony_eval.llm.chat import Message
from synthony_eval.llm.language_model import Completion, LanguageModel, ModelState, Tokens

_OPENING = '{"ranking": ["'
_ENDS_A_NAME, _OPENS_A_NAME = '",', ' "'
# Enough for an agent with one system message and another with one for each of five folds.
_PREFIXES_KEPT = 6


class RankingDecoder:
    """Makes a language model write a ranking of given names.

    A system message is read once, for all the prompts that begin with it. A prompt is always
    divided there, so its ranking does not depend on what was asked before, even by rounding.
    """

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._prefixes: OrderedDict[Tokens, ModelState] = OrderedDict()

    def rank(
        self,
        messages: Sequence[Message],
        candidates: Sequence[str],
        temperature: float,
        seed: int,
        keep_going: Callable[[], None],
    ) -> Completion:
        """Return the model's ranking of the candidates, as a JSON answer to the messages.

        `keep_going` is called before each pass through the model, and may raise to stop it.

        Raises:
            ProviderError: The prompt and its answer do not fit the model's context.
        """
        chat = self.model.as_text(messages)
        prompt, opening = self.model.encode(chat), self._piece(_OPENING)
        left = {
            name: self._piece(json.dumps(name, ensure_ascii=False)[1:-1] + _ENDS_A_NAME)
            for name in candidates
        }
        between = self._piece(_OPENS_A_NAME)
        written = len(opening) + sum(len(tokens) + len(between) for tokens in left.values())
        self.model.require_room(len(prompt) + written)

        shared = len(self.model.encode(_through_system_message(chat, messages)))
        state = self._state_after(prompt[:shared], keep_going) if shared else None
        state = self.model.read(prompt[shared:] + opening, state, keep_going)
        rng = np.random.default_rng(seed)
        ranking: list[str] = []
        while len(left) > 1:
            # The largest log probability after Gumbel noise is an exact sample at the temperature.
            noise = dict(zip(left, temperature * rng.gumbel(size=len(left)), strict=True))
            name, state = self._choose(state, left, between, noise, keep_going)
            ranking.append(name)
            del left[name]
        text = json.dumps({"ranking": [*ranking, *left]}, ensure_ascii=False)
        return Completion(text, len(prompt), written)

    def _state_after(self, prefix: Tokens, keep_going: Callable[[], None]) -> ModelState:
        """Return the model's state after a prefix, which is read unless it was used lately."""
        state = self._prefixes.pop(prefix, None) or self.model.read(prefix, None, keep_going)
        self._prefixes[prefix] = state
        if len(self._prefixes) > _PREFIXES_KEPT:
            self._prefixes.popitem(last=False)
        return state

    def _choose(
        self,
        state: ModelState,
        names: dict[str, Tokens],
        between: Tokens,
        noise: dict[str, float],
        keep_going: Callable[[], None],
    ) -> tuple[str, ModelState]:
        """Return the likeliest name, and the model's state after it.

        The tokens scored so far bound a name's probability from above, so a name is read in full
        only while it leads. That takes one or two passes for most places, not one for each name.
        """
        after: dict[Tokens, torch.Tensor] = {(): state.log_probabilities[-1]}
        best: tuple[str, ModelState] | None = None

        def bound(name: str) -> float:
            tokens = names[name]
            known = (n for n in range(len(tokens)) if tokens[:n] in after)
            return noise[name] + sum(float(after[tokens[:n]][tokens[n]]) for n in known)

        unread = list(names)
        while unread:
            name = max(unread, key=bound)
            if best and bound(best[0]) >= bound(name):
                break
            unread.remove(name)
            tokens = names[name] + between
            ahead = self.model.read(tokens, state, keep_going, score_all=True)
            after |= {tokens[: n + 1]: row for n, row in enumerate(ahead.log_probabilities)}
            if best is None or bound(name) > bound(best[0]):
                best = name, ahead
        assert best is not None
        return best

    def _piece(self, text: str) -> Tokens:
        """Encode the middle of a text, without the space that some tokenizers put at its start."""
        anchor, both = self.model.encode("\n"), self.model.encode("\n" + text)
        return both[len(anchor) :] if both[: len(anchor)] == anchor else self.model.encode(text)


def _through_system_message(chat: str, messages: Sequence[Message]) -> str:
    """Return a chat's text up to the end of its system message, or nothing if it has none."""
    match messages:
        case [{"role": "system", "content": str(text)}, *_] if text.strip():
            # Some templates trim a message.
            before, system, _ = chat.partition(text.strip())
            return before + system if system else ""
    return ""
