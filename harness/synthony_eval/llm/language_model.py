"""A Hugging Face language model that reads tokens on the CPU, as cheaply as exactness allows.

Weights are stored in 16 bits where that loses nothing, and all arithmetic is in 32 bits. Torch's
8-bit layers would read a prompt twice as fast, but they round, and so would change the rankings.
"""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from transformers.cache_utils import DynamicLayer

from synthony_eval.errors import ProviderError
from synthony_eval.llm.chat import Message

# Bounds memory, and how long a timeout or Ctrl-C can go unnoticed.
_CHUNK = 256
# The spacing of the smallest float16 numbers. A bfloat16 weight is stored to within it.
_FLOAT16_STEP = 2**-24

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
        # transformers renamed it during version 5.
        takes = inspect.signature(network.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"

    @classmethod
    def load(cls, source: str) -> "LanguageModel":
        """Load a model from a folder or the Hugging Face cache, or else download it."""
        library: Any = transformers
        library.logging.set_verbosity_error()

        def read(**where: bool) -> "LanguageModel":
            tokenizer = library.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False, **where
            )
            if not tokenizer.chat_template:
                raise OSError("It has no chat template")
            # Most CPUs have no half-precision arithmetic. Safetensors, unlike pickles, run no code.
            network = library.AutoModelForCausalLM.from_pretrained(
                source, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, **where
            )
            if torch.backends.quantized.engine in ("x86", "fbgemm"):
                _pack_weights(network)
            return cls(network.eval(), tokenizer)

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
            chunk, past = torch.tensor([tokens[start : start + size]]), {self._cache_name: cache}
            output = self._network(chunk, use_cache=True, logits_to_keep=keep, **past)
            cache = getattr(output, self._cache_name)
        return ModelState(cache, output.logits[0, -keep:].log_softmax(-1))


def _fork(cache: Any) -> Any:
    """Return a cache that can grow apart from this one, as not every kind can be wound back."""
    # A plain attention layer replaces its tensors and never writes to them, so they are shared.
    plain = (layer for layer in getattr(cache, "layers", ()) if type(layer) is DynamicLayer)
    shared = {id(tensor): tensor for layer in plain for tensor in (layer.keys, layer.values)}
    return deepcopy(cache, shared)


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weights FBGEMM stores in 16 bits and multiplies in 32.

    A pass over a few tokens waits for memory, and so takes a quarter of the time.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = layer.bias
        self._packed = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)

    @property
    def weight(self) -> Any:
        """The weights, for the few architectures that read them directly."""
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]

    def forward(self, inputs: torch.Tensor) -> Any:
        return torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)


@torch.no_grad()
def _pack_weights(module: torch.nn.Module) -> None:
    """Replace each linear layer whose weights fit in 16 bits, as most published ones do."""
    for name, child in module.named_children():
        if type(child) is not torch.nn.Linear:
            _pack_weights(child)
        elif child.weight.half().float().sub_(child.weight).abs_().max() <= _FLOAT16_STEP:
            setattr(module, name, _PackedLinear(child))
