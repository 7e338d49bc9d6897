"""A Hugging Face language model that reads tokens on the CPU.

A model that was saved in bfloat16 also computes in it, if the CPU has the instructions. Without
them that is far slower, so the arithmetic is in float32.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from transformers.cache_utils import DynamicLayer
from transformers.masking_utils import AttentionMaskInterface, eager_mask

from synthony_eval.errors import ProviderError
from synthony_eval.llm.chat import Message

# Bounds memory, and how long a timeout or Ctrl-C can go unnoticed.
_CHUNK = 256
# The spacing of the smallest float16 numbers. A bfloat16 weight is stored to within it.
_FLOAT16_STEP = 2**-24
_ATTENTION = "synthony_eval_cpu"

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class ModelState:
    """A model's state after some tokens. Reading on from it leaves it as it is."""

    cache: Any
    log_probabilities: torch.Tensor
    """For each of the last tokens that were read, those of the token that comes next."""


@dataclass(frozen=True)
class Completion:
    """What a model wrote, and the tokens that were read and written for it."""

    text: str
    input_tokens: int
    output_tokens: int
    cut_off: bool = False


class LanguageModel:
    """A causal language model, and its tokenizer with a chat template."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network, self._tokenizer = network, tokenizer
        self.dtype = str(network.dtype).removeprefix("torch.")
        """The number format of its arithmetic."""

    @classmethod
    def load(cls, source: str) -> "LanguageModel":
        """Load a model from a folder or the Hugging Face cache, or else download it."""
        library: Any = transformers

        def read(**where: bool) -> "LanguageModel":
            tokenizer = library.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False, **where
            )
            if not tokenizer.chat_template:
                raise OSError("It has no chat template")
            # Safetensors, unlike pickles, run no code.
            network = library.AutoModelForCausalLM.from_pretrained(
                source, dtype="auto", use_safetensors=True, trust_remote_code=False, **where
            )
            return cls(_fit_to_cpu(network.eval()), tokenizer)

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

    def as_text(self, messages: Sequence[Message]) -> str:
        """Return a conversation as the model reads it, up to where its answer starts."""
        text: str = self._tokenizer.apply_chat_template(
            list(messages), add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        return text

    def encode(self, text: str) -> Tokens:
        """Return a text's tokens, with no marker added around them."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def require_room(self, tokens: int) -> None:
        """Raise a `ProviderError` if a prompt and answer of this length do not fit the context."""
        room = getattr(self._network.config, "max_position_embeddings", None)
        if room and tokens > room:
            raise ProviderError(
                f"The prompt and its answer take {tokens} tokens, and this model reads at most "
                f"{room}. Use a shorter prompt or another model"
            )

    def write(
        self,
        messages: Sequence[Message],
        max_tokens: int,
        temperature: float,
        seed: int,
        keep_going: Callable[[], None],
    ) -> Completion:
        """Return the model's answer to the messages, in its own words.

        Raises:
            ProviderError: The prompt and `max_tokens` do not fit the model's context.
        """
        prompt, rng = self.encode(self.as_text(messages)), np.random.default_rng(seed)
        self.require_room(len(prompt) + max_tokens)
        declared = self._network.generation_config.eos_token_id
        endings = {self._tokenizer.eos_token_id, *np.ravel(declared)}
        state, unread = None, prompt
        written: list[int] = []
        while len(written) < max_tokens:
            state = self.read(unread, state, keep_going)
            scores = state.log_probabilities[-1].numpy()
            token = int(np.argmax(scores + temperature * rng.gumbel(size=len(scores))))
            if token in endings:
                break
            written.append(token)
            unread = (token,)
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        return Completion(text, len(prompt), len(written), cut_off=len(written) == max_tokens)

    @torch.inference_mode()
    def read(
        self,
        tokens: Tokens,
        after: ModelState | None,
        keep_going: Callable[[], None],
        *,
        score_all: bool = False,
    ) -> ModelState:
        """Return the model's state after it has read some more tokens.

        Args:
            tokens: At least one token.
            after: The state to go on from, or None at the start of a text.
            keep_going: Called before each pass through the model. It may raise to stop.
            score_all: Keep what comes next after each token, and not only after the last.
        """
        cache = _fork(after.cache) if after else None
        size, keep = (len(tokens), len(tokens)) if score_all else (_CHUNK, 1)
        for start in range(0, len(tokens), size):
            keep_going()
            chunk = torch.tensor([tokens[start : start + size]])
            output = self._network(chunk, cache=cache, use_cache=True, logits_to_keep=keep)
            cache = output.cache
        return ModelState(cache, output.logits[0, -keep:].log_softmax(-1))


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
    _: object,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any,
    *,
    scaling: float,
    **__: object,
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
