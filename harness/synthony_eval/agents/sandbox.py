"""The Jinja sandbox in which prompts render: it limits their size, and adds up system blocks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import lru_cache, partial, wraps
from math import prod
from typing import Any

from jinja2 import StrictUndefined, Template, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from synthony_eval.errors import InputError, nearest

MAX_CHARACTERS = 4_000_000
"""The most text that a prompt may build for one case: about a million tokens."""

_TOO_LONG = f"The prompt builds more than {MAX_CHARACTERS:,} characters, the limit. Shorten it."
# A turn of a loop counts as this many more characters, so that loops which write nothing also end.
_CHARACTERS_PER_TURN = 10
# An operation's size is estimated from above, so it is refused only far beyond the limit.
_LARGEST_ESTIMATE = 25 * MAX_CHARACTERS
_LARGEST_EXPONENT = 1000
_HUGE_WIDTH = re.compile(r"[%:]\W{0,3}\d{9}")
# The key of the `_Rendering` among the variables. With a space in it, no template can name it.
_STATE = "rendering state"


@dataclass
class _Rendering:
    """What one rendering has built so far."""

    characters: int = 0
    system: str = ""

    def add(self, characters: int) -> None:
        self.characters += characters
        if self.characters > MAX_CHARACTERS:
            raise InputError(_TOO_LONG)


class _Undefined(StrictUndefined):
    """An undefined name: an error that suggests the nearest one."""

    # A list or a mapping prints its items by their `repr`, which would hide the error.
    __repr__ = StrictUndefined.__str__

    @property
    def _undefined_message(self) -> str:
        owner = self._undefined_obj
        known = owner if isinstance(owner, Mapping) else getattr(owner, "__dict__", ())
        close = nearest(str(self._undefined_name), map(str, known))
        return super()._undefined_message + (f". Did you mean {close!r}?" if close else "")


def _size(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(len(item) + 1 if isinstance(item, str) else 1 for item in value)
    return len(value) if isinstance(value, str | range) else value if type(value) is int else 1


def _check_growth(*operands: object) -> None:
    """Refuse to repeat, pad or join text if the result could exhaust memory in that one step."""
    if prod(sorted(max(_size(operand), 1) for operand in operands)[-2:]) > _LARGEST_ESTIMATE:
        raise InputError(_TOO_LONG)


def _check_format(pattern: object, *_: object) -> None:
    if isinstance(pattern, str) and _HUGE_WIDTH.search(pattern):
        raise InputError(_TOO_LONG)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and _size(right) > _LARGEST_EXPONENT:
            raise InputError(_TOO_LONG)
        if isinstance(left, Sized) or isinstance(right, Sized):
            (_check_growth if operator == "*" else _check_format)(left, right)
        return super().call_binop(context, operator, left, right)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if formatter := super().wrap_str_format(value):
            _check_format(value.__self__)
        return formatter

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(text := getattr(function, "__self__", None), str):
            _check_growth(text, *args)
        return super().call(context, function, *args, **kwargs)


def _checked(function: Callable[..., Any], check: Callable[..., None]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check(*args, *kwargs.values())
        return function(*args, **kwargs)

    return checked


@pass_context
def _count_text(context: Context, value: object) -> str:
    """Count the text of each `{{ expression }}`."""
    text = str(value)
    context.parent[_STATE].add(len(text) or 1)
    return text


@pass_context
def _count_items(context: Context, value: Any, each: int) -> Any:
    """Count so many characters for each item of a sum, or each turn of a loop."""
    value = list(value) if isinstance(value, Iterator) else value
    context.parent[_STATE].add(each * len(value) if isinstance(value, Sized) else 1)
    return value


@pass_context
def _add_system(context: Context, block: object, replaces: bool) -> str:
    rendering: _Rendering = context[_STATE]
    before = "" if replaces else rendering.system
    rendering.system = f"{before}\n\n{str(block).strip()}".strip()
    return rendering.system


JINJA = _Sandbox(undefined=_Undefined, finalize=_count_text, trim_blocks=True, lstrip_blocks=True)
# By default `tojson` sorts keys, which would undo the shuffle of the candidates.
JINJA.policies["json.dumps_kwargs"] = {"sort_keys": False, "ensure_ascii": False}
# A case must give the same text every time, or resuming and caching would pay for it again.
del JINJA.filters["random"], JINJA.globals["lipsum"]
JINJA.filters |= {
    "_count_items": _count_items,
    "_add_system": _add_system,
    "format": _checked(JINJA.filters["format"], _check_format),
    **{
        name: _checked(JINJA.filters[name], _check_growth)
        for name in ("batch", "center", "indent", "join", "replace", "slice")
    },
}


def _filtered(node: nodes.Node, name: str, *arguments: object) -> nodes.Filter:
    constants = [nodes.Const(argument) for argument in arguments]
    return nodes.Filter(node, name, constants, [], None, None, lineno=node.lineno)


class _Rewriter(NodeTransformer):
    """Makes a template count what it builds, and add up its system blocks."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        node = self.generic_visit(node)
        match node:
            case nodes.For():
                fixed_text = sum(len(text.data) for text in node.find_all(nodes.TemplateData))
                node.iter = _filtered(node.iter, "_count_items", _CHARACTERS_PER_TURN + fixed_text)
            case nodes.Concat() | nodes.Add() | nodes.Mod():
                return _filtered(node, "_count_items", 1)
            case (
                nodes.Assign(target=nodes.Name(name="system"))
                | nodes.AssignBlock(target=nodes.Name(name="system"))
            ):
                name = partial(nodes.Name, "system", lineno=node.lineno)
                # A block that quotes `system` already holds the blocks before it.
                replaces = name("load") in node.find_all(nodes.Name)
                total = _filtered(name("load"), "_add_system", replaces)
                return [node, nodes.Assign(name("store"), total, lineno=node.lineno)]
        return node


@lru_cache(maxsize=32)
def compile_template(text: str) -> tuple[nodes.Template, frozenset[str], Template]:
    """Return a text's syntax tree as written, its undeclared names, and its template."""
    tree, rewritten = JINJA.parse(text), _Rewriter().visit(JINJA.parse(text))
    names = frozenset(meta.find_undeclared_variables(tree))
    return tree, names, JINJA.from_string(rewritten.set_environment(JINJA))


def render(template: Template, values: Mapping[str, object]) -> tuple[str, str]:
    """Return a template's system message, which may be empty, and its user message."""
    rendering = _Rendering()
    user = str(template.make_module({**values, _STATE: rendering})).strip()
    return rendering.system, user
