"""What the provider sees, and what it can be told to answer."""

import json
import random
import re
import threading
from dataclasses import dataclass, field

CANDIDATES = (
    *("AIM", "ARF", "AutoDiff", "BayesianNetwork", "CART"),
    *("DPCART", "NFlow", "SMOTE", "TabDDPM", "TVAE"),
)


@dataclass(frozen=True)
class Seen:
    """One request, as it came over the wire."""

    wire: str
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("contents") or self.body.get("input", [])

    @property
    def max_tokens(self):
        options = self.body.get("options") or self.body.get("generationConfig") or self.body
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
        return next((options[name] for name in names if name in options), None)

    @property
    def text(self):
        """All the words of the conversation, whichever format carried them."""
        system = self.body.get("system") or self.body.get("system_instruction") or []
        return "\n".join(_texts([system, self.messages]))

    def shown(self, names=CANDIDATES):
        """Those of `names` that the conversation mentions, in the order that it first does."""
        words = dict.fromkeys(re.findall(r"[\w-]+", self.text))
        return [word for word in words if word in names]


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, dict):
        for key in ("content", "parts", "text"):
            yield from _texts(value.get(key))


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is where the format allows, so it may be broken JSON."""
    extra: dict = field(default_factory=dict)
    """Opaque fields beside the call's own, such as a thought signature."""


@dataclass(frozen=True)
class Say:
    """A reply. A plain string in a script means `Say(string)`."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    cut_off: bool = False
    refusal: bool = False
    input_tokens: int = 100
    output_tokens: int = 20
    """Reasoning tokens included."""
    reasoning_tokens: int = 0
    reasoning: str = ""
    """Sent apart from the text, as `reasoning_content`."""
    stream: bool = False
    """Sent as a stream, even if none was asked for."""
    usage: bool = True
    delay: float = 0


@dataclass(frozen=True)
class Fail:
    """An error in the provider's own shape. With status 200, it is an error inside a success."""

    status: int
    message: str = "Scripted failure."
    code: str | None = None
    retry_after: float | str | None = None
    delay: float = 0


@dataclass(frozen=True)
class Raw:
    """Any body at all."""

    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass(frozen=True)
class Drop:
    """The connection closes without an answer."""

    delay: float = 0


def ranking(names=CANDIDATES, **more):
    return json.dumps({"ranking": list(names), **more})


def echo(seen):
    """Ranks the usual candidates in the order shown, so the same prompt gets the same answer."""
    return ranking(seen.shown() or CANDIDATES)


@dataclass(frozen=True)
class Player:
    """A model of known quality, price and delay. The same prompt always gets the same answer.

    It ranks by `order` in a share `quality` of the prompts, and at random in the others. `order`
    is a list of names, or a function from `Seen` to one.
    """

    quality: float = 1
    order: object = CANDIDATES
    price: tuple[float, float] = (0, 0)
    """US dollars for a million input tokens, and for a million output tokens."""
    delay: float = 0
    seed: int = 0

    def __call__(self, seen):
        order = self.order(seen) if callable(self.order) else self.order
        shown, rng = seen.shown(order) or order, random.Random(f"{self.seed} {seen.text}")
        names = [name for name in order if name in shown]
        if rng.random() >= self.quality:
            rng.shuffle(names)
        return Say(ranking(names), input_tokens=len(seen.text) // 4, delay=self.delay)


def together(*answers):
    """The same answers, each held back until all of them have been asked for."""
    barrier = threading.Barrier(len(answers), timeout=30)

    def held(answer):
        def give(_seen):
            barrier.wait()
            return answer

        return give

    return [held(answer) for answer in answers]


MIXED_FAULTS = (
    Fail(429, "Rate limit reached.", retry_after=0.05),
    Fail(500),
    Fail(503, "Service unavailable."),
    Fail(529, "Overloaded."),
    Fail(200, "The upstream provider failed."),
    Raw("<html>Bad gateway</html>", 502),
    Raw('{"choices": [{"mess'),
    Raw({"choices": []}),
    Drop(),
)
