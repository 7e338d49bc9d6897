"""Decoding that can only give a valid ranking.

Each place goes to a name in proportion to the model's probability for the whole of it, closing
quote included. Masking token by token would be biased: names that share a first token would pool
their mass, and a name would gain all the mass of other words that merely begin like it.
"""

import inspect
import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from synthony_eval.errors import ProviderError
from synthony_eval.llm.chat import Message

_OPENING = '{"ranking": ["'
_ENDS_A_NAME, _OPENS_A_NAME = '",', ' "'
# Bounds memory, and how long a timeout or Ctrl-C can go unnoticed.
_CHUNK = 256

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class DecodedRanking:
    """A ranking, and the tokens that were read and written for it."""

    ranking: list[str]
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class _State:
    """The model's state after reading some text."""

    cache: Any
    next_token: torch.Tensor
    """The log probability of each token that could come next."""


class RankingDecoder:
    """Makes a causal language model write a ranking of given names."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        # transformers renamed it during version 5.
        takes = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"

    @classmethod
    def load(cls, source: str) -> "RankingDecoder":
        """Load a model from a folder or the Hugging Face cache, or else download it."""
        library: Any = transformers
        library.logging.set_verbosity_error()

        def read(**where: bool) -> "RankingDecoder":
            tokenizer = library.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False, **where
            )
            if not tokenizer.chat_template:
                raise OSError("It has no chat template")
            # Most CPUs have no half-precision arithmetic. Safetensors, unlike pickles, run no code.
            model = library.AutoModelForCausalLM.from_pretrained(
                source, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, **where
            )
            return cls(model.eval(), tokenizer)

        # A bar is worth showing for a download, and is noise otherwise.
        had_bars = library.logging.is_progress_bar_enabled()
        library.logging.disable_progress_bar()
        try:
            return read(local_files_only=True)
        except (OSError, ValueError):
            pass
        finally:
            if had_bars:
                library.logging.enable_progress_bar()
        return read()

    @torch.inference_mode()
    def rank(
        self,
        messages: Sequence[Message],
        candidates: Sequence[str],
        temperature: float,
        seed: int,
        keep_going: Callable[[], None],
    ) -> DecodedRanking:
        """Return the model's ranking of the candidates, as its answer to the messages.

        `keep_going` is called before each pass through the model, and may raise to stop it.

        Raises:
            ProviderError: The prompt and its answer do not fit the model's context.
        """
        chat = self._tokenizer.apply_chat_template(
            list(messages), add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        prompt, opening = self._encode(chat), self._piece(_OPENING)
        left = {
            name: self._piece(json.dumps(name, ensure_ascii=False)[1:-1] + _ENDS_A_NAME)
            for name in candidates
        }
        between = self._piece(_OPENS_A_NAME)
        written = len(opening) + sum(len(tokens) + len(between) for tokens in left.values())
        room = getattr(self._model.config, "max_position_embeddings", None)
        if room and len(prompt) + written > room:
            raise ProviderError(
                f"The prompt and its answer take {len(prompt) + written} tokens, and this model "
                f"reads at most {room}. Use a shorter prompt or another model"
            )

        state = self._read(prompt + opening, keep_going)
        rng = np.random.default_rng(seed)
        ranking: list[str] = []
        while len(left) > 1:
            # The largest log probability after Gumbel noise is an exact sample at the temperature.
            noise = dict(zip(left, temperature * rng.gumbel(size=len(left)), strict=True))
            name, state = self._choose(state, left, between, noise, keep_going)
            ranking.append(name)
            del left[name]
        return DecodedRanking([*ranking, *left], len(prompt), written)

    def _read(self, tokens: Tokens, keep_going: Callable[[], None]) -> _State:
        cache = None
        for start in range(0, len(tokens), _CHUNK):
            keep_going()
            cache, scores = self._pass(tokens[start : start + _CHUNK], cache, keep=1)
        return _State(cache, scores[-1])

    def _choose(
        self,
        state: _State,
        names: dict[str, Tokens],
        between: Tokens,
        noise: dict[str, float],
        keep_going: Callable[[], None],
    ) -> tuple[str, _State]:
        """Return the likeliest name, and the model's state after it.

        The tokens scored so far bound a name's probability from above, so a name is read in full
        only while it leads. That takes one or two passes for most places, not one for each name.
        """
        after: dict[Tokens, torch.Tensor] = {(): state.next_token}
        best: tuple[str, _State] | None = None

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
            keep_going()
            tokens = names[name] + between
            # A copy, because not every kind of cache can be wound back.
            cache, scores = self._pass(tokens, deepcopy(state.cache), keep=len(tokens))
            after |= {tokens[: n + 1]: row for n, row in enumerate(scores)}
            if best is None or bound(name) > bound(best[0]):
                best = name, _State(cache, scores[-1])
        assert best is not None
        return best

    def _pass(self, tokens: Tokens, cache: Any, keep: int) -> tuple[Any, torch.Tensor]:
        past = {self._cache_name: cache}
        output = self._model(torch.tensor([tokens]), use_cache=True, logits_to_keep=keep, **past)
        return getattr(output, self._cache_name), output.logits[0, -keep:].log_softmax(-1)

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _piece(self, text: str) -> Tokens:
        """Encode the middle of a text, without the space that some tokenizers put at its start."""
        anchor, both = self._encode("\n"), self._encode("\n" + text)
        return both[len(anchor) :] if both[: len(anchor)] == anchor else self._encode(text)
