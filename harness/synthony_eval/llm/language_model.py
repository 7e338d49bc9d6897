"""A Hugging Face language model on the CPU, which writes text or a valid ranking.

A model that was saved in bfloat16 also computes in it, if the CPU has the instructions. Without
them that is far slower, so the arithmetic is in float32.
"""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from transformers.cache_utils import DynamicLayer
from transformers.masking_utils import AttentionMaskInterface, eager_mask

from synthony_eval.errors import ProviderError
from synthony_eval.llm.chat import Message, Usage
from synthony_eval.llm.conversation import system_text

# Bounds memory, and how long a timeout or Ctrl-C can go unnoticed.
_CHUNK = 256
# The spacing of the smallest float16 numbers. A bfloat16 weight is stored to within it.
_FLOAT16_STEP = 2**-24
_ATTENTION = "synthony_eval_cpu"
_OPENING, _ENDS_A_NAME, _OPENS_A_NAME = '{"ranking": ["', '",', ' "'
# Enough for an agent with one system message and another with one for each of five folds.
_PREFIXES_KEPT = 6

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class ModelState:
    """A model's state after some tokens. Reading on from it leaves it as it is."""

    cache: Any
    log_probabilities: torch.Tensor
    """For each of the last tokens that were read, those of the token that comes next."""


class LanguageModel:
    """A causal language model from a folder, the Hugging Face cache, or else a download.

    Writing and ranking raise a `ProviderError` if the prompt and answer do not fit its context.
    """

    def __init__(self, source: str) -> None:
        self.network, self._tokenizer = _load(source)
        self._state_after_prefix = lru_cache(_PREFIXES_KEPT)(self.read)

    def write(
        self, messages: Sequence[Message], max_tokens: int, temperature: float, seed: int
    ) -> tuple[str, Usage]:
        """Return the model's answer to the messages, in its own words."""
        prompt, rng = self.encode(self._as_text(messages)), np.random.default_rng(seed)
        self._require_room(len(prompt) + max_tokens)
        declared = self.network.generation_config.eos_token_id
        endings = {self._tokenizer.eos_token_id, *np.ravel(declared)}
        state, written = None, list[int]()
        while len(written) < max_tokens:
            state = self.read(tuple(written[-1:]) or prompt, state)
            scores = state.log_probabilities[-1].numpy()
            token = int(np.argmax(scores + temperature * rng.gumbel(size=len(scores))))
            if token in endings:
                break
            written.append(token)
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        return text, Usage(input_tokens=len(prompt), output_tokens=len(written))

    def rank(
        self, messages: Sequence[Message], candidates: Sequence[str], temperature: float, seed: int
    ) -> tuple[str, Usage]:
        """Return the model's ranking of the candidates, as a JSON answer to the messages.

        Each place goes to a name in proportion to the model's probability for the whole of it,
        closing quote included. Masking token by token would be biased: names that share a first
        token would pool their mass, and a name would gain that of words that merely begin like it.
        """
        chat = self._as_text(messages)
        prompt, opening = self.encode(chat), self._piece(_OPENING)
        left = {
            name: self._piece(json.dumps(name, ensure_ascii=False)[1:-1] + _ENDS_A_NAME)
            for name in candidates
        }
        between = self._piece(_OPENS_A_NAME)
        written = len(opening) + sum(len(tokens) + len(between) for tokens in left.values())
        self._require_room(len(prompt) + written)

        # A system message is read once, for all the prompts that begin with it. A prompt is always
        # divided there, so its ranking does not depend on what was asked before, even by rounding.
        system = system_text(messages).strip()  # Some templates trim a message.
        end = chat.find(system) + len(system) if system in chat else 0
        shared = len(self.encode(chat[:end]))
        state = self._state_after_prefix(prompt[:shared]) if shared else None
        state = self.read(prompt[shared:] + opening, state)
        rng, ranking = np.random.default_rng(seed), []
        while len(left) > 1:
            # The largest log probability after Gumbel noise is an exact sample at the temperature.
            noise = dict(zip(left, temperature * rng.gumbel(size=len(left)), strict=True))
            name, state = self._choose(state, left, between, noise)
            ranking.append(name)
            del left[name]
        text = json.dumps({"ranking": [*ranking, *left]}, ensure_ascii=False)
        return text, Usage(input_tokens=len(prompt), output_tokens=written)

    def encode(self, text: str) -> Tokens:
        """Return a text's tokens, with no marker added around them."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    @torch.inference_mode()
    def read(
        self, tokens: Tokens, after: ModelState | None = None, *, score_all: bool = False
    ) -> ModelState:
        """Return the model's state after it has read some tokens, going on from a state if given.

        With `score_all`, it keeps what comes next after each token, and not only after the last.
        """
        cache = _fork(after.cache) if after else None
        size, keep = (len(tokens), len(tokens)) if score_all else (_CHUNK, 1)
        for start in range(0, len(tokens), size):
            chunk = torch.tensor([tokens[start : start + size]])
            output = self.network(chunk, cache=cache, use_cache=True, logits_to_keep=keep)
            cache = output.cache
        return ModelState(cache, output.logits[0, -keep:].log_softmax(-1))

    def _choose(
        self, state: ModelState, names: dict[str, Tokens], between: Tokens, noise: dict[str, float]
    ) -> tuple[str, ModelState]:
        """Return the likeliest name, and the model's state after it.

        The tokens scored so far bound a name's probability from above, so a name is read in full
        only while it leads. That takes one or two passes for most places, not one for each name.
        """
        after: dict[Tokens, torch.Tensor] = {(): state.log_probabilities[-1]}
        best: dict[str, ModelState] = {}  # The best of the names that were read in full.

        def bound(name: str) -> float:
            tokens = names[name]
            known = (n for n in range(len(tokens)) if tokens[:n] in after)
            return noise[name] + sum(float(after[tokens[:n]][tokens[n]]) for n in known)

        unread = list(names)
        while (leader := max([*best, *unread], key=bound)) not in best:
            unread.remove(leader)
            tokens = names[leader] + between
            ahead = self.read(tokens, state, score_all=True)
            after |= {tokens[: n + 1]: row for n, row in enumerate(ahead.log_probabilities)}
            if all(bound(leader) > bound(name) for name in best):
                best = {leader: ahead}
        return leader, best[leader]

    def _piece(self, text: str) -> Tokens:
        """Encode the middle of a text, without the space that some tokenizers put at its start."""
        anchor, both = self.encode("\n"), self.encode("\n" + text)
        return both[len(anchor) :] if both[: len(anchor)] == anchor else self.encode(text)

    def _as_text(self, messages: Sequence[Message]) -> str:
        """Return a conversation as the model reads it, up to where its answer starts."""
        how = {"add_generation_prompt": True, "tokenize": False, "enable_thinking": False}
        return str(self._tokenizer.apply_chat_template(list(messages), **how))

    def _require_room(self, tokens: int) -> None:
        room = getattr(self.network.config, "max_position_embeddings", None)
        if room and tokens > room:
            raise ProviderError(
                f"The prompt and its answer take {tokens} tokens, and this model reads at most "
                f"{room}. Use a shorter prompt or another model"
            )


def _load(source: str) -> tuple[Any, Any]:
    """Return a model's network and tokenizer. They are downloaded only if need be."""
    library: Any = transformers

    def read(**where: bool) -> tuple[Any, Any]:
        tokenizer = library.AutoTokenizer.from_pretrained(source, trust_remote_code=False, **where)
        if not tokenizer.chat_template:
            raise OSError("It has no chat template")
        # Safetensors, unlike pickles, run no code.
        network = library.AutoModelForCausalLM.from_pretrained(
            source, dtype="auto", use_safetensors=True, trust_remote_code=False, **where
        )
        return _fit_to_cpu(network.eval()), tokenizer

    with ExitStack() as quiet:
        quiet.callback(library.logging.set_verbosity, library.logging.get_verbosity())
        library.logging.set_verbosity_error()
        # A bar is worth showing for a download, and is noise otherwise.
        with ExitStack() as without_bars, suppress(OSError, ValueError):
            if library.logging.is_progress_bar_enabled():
                without_bars.callback(library.logging.enable_progress_bar)
            library.logging.disable_progress_bar()
            return read(local_files_only=True)
        return read()


def _fork(cache: Any) -> Any:
    """Return a cache that can grow apart from this one, as not every kind can be wound back."""
    # A plain attention layer replaces its tensors and never writes to them, so they are shared.
    plain = (layer for layer in getattr(cache, "layers", ()) if type(layer) is DynamicLayer)
    shared = {id(tensor): tensor for layer in plain for tensor in (layer.keys, layer.values)}
    return deepcopy(cache, shared)


class _PackedLinear(torch.nn.Module):
    """A linear layer whose 16-bit weights are laid out for the CPU's kernels.

    A pass over a few tokens waits for memory, and so takes a half to a quarter of the time.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias, self._is_bfloat16 = layer.bias, layer.weight.dtype == torch.bfloat16
        if self._is_bfloat16:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _CHUNK)
        else:
            self._packed = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)

    @property
    def weight(self) -> Any:
        """The weights, for the few architectures that read them directly."""
        if self._is_bfloat16:
            return self._packed.to_dense()
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]

    def forward(self, inputs: torch.Tensor) -> Any:
        if self._is_bfloat16:
            return torch.ops.mkldnn._linear_pointwise(
                inputs, self._packed, self.bias, "none", [], ""
            )
        return torch.ops.quantized.linear_dynamic_fp16(inputs.float(), self._packed)


def _fit_to_cpu(network: Any) -> Any:
    """Return the network in the number format, and with the layers, that suit this CPU."""
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16")
    if not (has_bfloat16 and network.dtype == torch.bfloat16):
        network.float()
    elif type(head := network.get_output_embeddings()) is torch.nn.Linear:
        # Scores in bfloat16 would often tie, and the order shown would then decide.
        network.set_output_embeddings(_PackedLinear(deepcopy(head).float()))
    if torch.backends.quantized.engine in ("x86", "fbgemm"):
        _pack_weights(network)
    if network.config._attn_implementation == "sdpa":
        transformers.AttentionInterface.register(_ATTENTION, _attend)
        AttentionMaskInterface.register(_ATTENTION, eager_mask)
        network.set_attn_implementation(_ATTENTION)
    return network


@torch.no_grad()
def _pack_weights(module: torch.nn.Module) -> None:
    """Replace each linear layer whose weights fit in 16 bits, as most published ones do."""
    for name, child in module.named_children():
        if type(child) is not torch.nn.Linear:
            _pack_weights(child)
        elif (
            child.weight.dtype == torch.bfloat16
            or child.weight.half().float().sub_(child.weight).abs_().max() <= _FLOAT16_STEP
        ):
            setattr(module, name, _PackedLinear(child))


def _attend(
    _: object, query: Any, key: Any, value: Any, attention_mask: Any, *, scaling: float, **__: Any
) -> tuple[torch.Tensor, None]:
    """Return attention's output, without copying the keys for each head that shares them."""
    if query.dtype == torch.bfloat16:
        # Two plain products take half the time of torch's fused kernel in this format.
        batch, heads, length, width = query.shape
        grouped = (query * scaling).reshape(batch, key.shape[1], -1, width)
        scores = grouped @ key.transpose(2, 3)
        scores.view(batch, heads, length, -1).add_(attention_mask)
        output = (scores.softmax(-1) @ value).view(batch, heads, length, -1)
    else:
        output = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, attention_mask, scale=scaling, enable_gqa=True
        )
    return output.transpose(1, 2).contiguous(), None
