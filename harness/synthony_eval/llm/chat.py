"""The contract between an agent and a model: a `Request` goes in, and a `Reply` comes out."""

import inspect
import json
import zlib
from collections.abc import Callable, Collection
from typing import Any, Literal, Protocol, Self, get_type_hints

from pydantic import BaseModel, create_model, field_validator, model_validator
from pydantic_core import to_json

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import Document, validate

Message = dict[str, Any]
"""A chat message in OpenAI's shape. It stays a dictionary so that unknown fields travel intact."""

Decoding = Literal["free", "schema", "constrained"]
"""What bound a reply: nothing, a JSON schema, or a rule that allows only valid rankings."""


class Tool(Document):
    """A tool as it is declared to a model. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def from_function(cls, function: Callable[..., object], hidden: Collection[str] = ()) -> Self:
        """Declare a typed function by its name, its docstring and its parameters but `hidden`."""
        schema = _parameters_of(function, hidden).model_json_schema()
        del schema["title"]
        description = inspect.getdoc(function) or ""
        return cls(name=function.__name__, description=description, parameters=schema)


class Request(Document):
    """One turn of a conversation, and the form that its answer should take.

    With `candidates` the answer is a ranking of them, with `response_schema` it is JSON of that
    form, and with neither it is plain text.
    """

    messages: tuple[Message, ...]
    candidates: tuple[str, ...] = ()
    """In the order shown to the model."""
    seed: int = 0
    """Differs between repeats, so that they never share a cached reply."""
    tools: tuple[Tool, ...] = ()
    """A typed Python function may stand for a tool. `Reply.tool_results` then runs it."""
    must_answer: bool = False
    """The tools stay declared, as some providers require, but may no longer be called."""
    free_text: bool = False
    """The prompt asks for words before the ranking, so no schema may be imposed."""
    reason_first: bool = False
    """The ranking's schema puts the reason before the ranking, and does not limit its length."""
    response_schema: dict[str, Any] | None = None
    """A JSON schema for the answer. A pydantic model may stand for one."""
    sample: int = 0
    """How often this case has made the same request before. Each sample is cached apart."""

    @field_validator("tools", mode="before")
    @classmethod
    def _declare_functions(cls, tools: Any) -> list[Any]:
        return [Tool.from_function(tool) if callable(tool) else tool for tool in tools]

    @field_validator("response_schema", mode="before")
    @classmethod
    def _take_schema_of_model(cls, given: Any) -> Any:
        is_model = isinstance(given, type) and issubclass(given, BaseModel)
        return given.model_json_schema() if is_model else given

    @model_validator(mode="after")
    def _asks_for_one_form(self) -> Self:
        if self.candidates and self.response_schema:
            raise ValueError("give candidates (for a ranking) or response_schema, and not both")
        return self


class ToolCall(Document):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""

    def as_entry(self) -> dict[str, Any]:
        """Return the call as an entry of a message's `tool_calls`."""
        return {"id": self.id, "type": "function", "function": self.model_dump(exclude={"id"})}

    def parse_arguments(self) -> dict[str, Any]:
        """Return the arguments, or raise an `InputError` if they are not one JSON object."""
        try:
            arguments = json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise InputError("The arguments must be one JSON object.")
        return arguments

    async def run(self, function: Callable[..., object], **hidden: object) -> object:
        """Return what a function, plain or async, gives for the arguments and those `hidden`.

        Raises:
            InputError: The model's arguments do not fit the function's types.
        """
        given = validate(self.parse_arguments(), _parameters_of(function, hidden), "Bad arguments")
        result = function(**dict(given), **hidden)
        return await result if inspect.isawaitable(result) else result


def _parameters_of(function: Callable[..., object], hidden: Collection[str]) -> type[Document]:
    types, fields = get_type_hints(function, include_extras=True), dict[str, Any]()
    for name, parameter in inspect.signature(function).parameters.items():
        if name in hidden:
            continue
        if name not in types:
            raise InputError(f"The tool {function.__name__} needs a type for its parameter {name}.")
        is_required = parameter.default is parameter.empty
        fields[name] = types[name], ... if is_required else parameter.default
    return create_model("Arguments", __base__=Document, **fields)


class Usage(Document):
    """The tokens of one call, as the server counted them."""

    input_tokens: int
    output_tokens: int
    """Reasoning tokens included."""
    reasoning_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    """Input that the provider wrote to its prompt cache, which costs more than other input."""
    reported_cost: float | None = None
    """What the provider says that the call cost, in US dollars."""


class Reply(Document):
    """A model's reply and what it cost. A `usage` or `cost` of `None` is unknown, never free."""

    message: Message
    """The assistant's message, to be sent back as it is. Its `blocks` are the provider's own."""
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    too_long: bool = False
    """In older runs: only its start was kept, for its size, and it was not read."""
    finish_reason: str | None = None
    """Why the reply ended, in the provider's own word."""
    usage: Usage | None
    cost: float | None
    seconds: float
    """From the request's first byte to the reply's last, for the attempt that answered."""
    cached: bool = False
    """It came from the cache. Its cost, seconds and retries are those of the call that made it."""
    created: str | None = None
    """When the model gave it, in UTC and ISO 8601."""
    retries: int = 0
    """How many attempts failed before the one that answered."""
    decoding: Decoding = "free"
    tool_protocol: Literal["native", "json"] | None = None
    sent: dict[str, Any] = {}
    """The settings that were really sent, less any that were refused, and the `api_base` used."""
    rejected: str | None = None
    """The server's error, if it could not read what the model wrote. The text is then empty."""
    served_model: str | None = None
    """The model's name as the server reports it."""
    fingerprint: str | None = None
    """The server's name for its own configuration or build, if it gives one."""

    async def tool_results(self, *functions: Callable[..., object]) -> list[Message]:
        """Run the reply's tool calls, and return the messages that follow `message`.

        A call of an unknown function, or with bad arguments, gets an error for the model to read.
        """
        by_name, results = {function.__name__: function for function in functions}, []
        for call in self.tool_calls:
            try:
                check_known("tool", by_name, call.name)
                result = await call.run(by_name[call.name])
            except InputError as error:
                result = {"error": str(error)}
            content = to_json(result, fallback=str).decode()
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return results

    @property
    def had_grammar(self) -> bool:
        """Whether our grammar of valid rankings was sent, and not one from the user's params."""
        return self.sent.get("grammar") is True

    @property
    def token_limit(self) -> int | None:
        """The limit on its length that was sent, if any."""
        return self.sent.get("max_tokens") or self.sent.get("max_completion_tokens")

    @property
    def is_looping(self) -> bool:
        """Whether the reply, or its reasoning if it is empty, ends by repeating itself."""
        said = self.text + "".join(call.arguments for call in self.tool_calls)
        words = (said or reasoning_in(self.message)).encode(errors="replace")
        ending = words[-2000:]
        repeats_a_phrase = len(zlib.compress(ending)) < len(ending) / 10
        repeats_a_paragraph = words.count(words[-500:]) > 3
        return len(words) > 500 and (repeats_a_phrase or repeats_a_paragraph)

    @property
    def cut_off_advice(self) -> str:
        """The likely cause of a reply that was cut off, and the way out."""
        if self.is_looping:
            return "The model repeated itself. A higher token limit will not help."
        return "Start a new run with a higher --max-tokens."


def reasoning_in(message: Message) -> str:
    """Return the reasoning that a server has set apart from a message's content."""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return reasoning if isinstance(reasoning, str) else ""


class Model(Protocol):
    """What an agent calls to ask a language model."""

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply, or raise a `ProviderError`."""
        ...
