"""The errors that the package raises on purpose. Each message names a cause and a way out."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Literal
from unicodedata import normalize

Extra = Literal["cluster", "local", "mcp", "optimize", "synth"]

_MODULES_OF_EXTRA: dict[Extra, tuple[str, ...]] = {
    "cluster": ("dask", "distributed"),
    "local": ("torch", "transformers"),
    "mcp": ("mcp",),
    "optimize": ("gepa",),
    "synth": ("torch", "zuko"),
}
_MOST_CHOICES_SHOWN = 100


class SynthonyError(Exception):
    """The base of every error that the package raises on purpose."""


class InputError(SynthonyError):
    """A file, name or setting that the user gave cannot be used."""


class UnknownNameError(InputError):
    """A name is not among the known ones. It is kept, so that its line in a file can be found."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class MissingExtraError(InputError):
    """A job needs an extra that is not installed. The arguments are the job and the extra."""

    def __str__(self) -> str:
        job, extra = self.args
        return (
            f"{job} needs the [{extra}] extra. In the synthony-eval checkout, run: "
            f'pip install -c constraints.txt ".[{extra}]"'
        )


class StorageError(SynthonyError):
    """A log could not be written. What it already holds is intact."""


class ProviderError(SynthonyError):
    """A model call got no reply. That is not a wrong answer: the case is asked again on resume."""


class FatalProviderError(ProviderError):
    """No call to this model can succeed until the user acts: a wrong key, name or quota."""


class BudgetError(FatalProviderError):
    """The next call could take the experiment past its cost limit."""


def has_extra(extra: Extra) -> bool:
    """Return whether an optional extra is installed, without importing it."""
    return all(find_spec(module) for module in _MODULES_OF_EXTRA[extra])


def require_extra(extra: Extra, job: str) -> None:
    """Raise `MissingExtraError` unless the extra that `job` needs is installed."""
    if not has_extra(extra):
        raise MissingExtraError(job, extra)


def check_known(kind: str, known: Collection[object], *names: object) -> None:
    """Raise the error of `unknown_name` for the first of `names` that is not among `known`."""
    for name in names:
        if name not in known:
            raise unknown_name(kind, str(name), map(str, known))


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, which suggests the nearest one."""
    choices = list(dict.fromkeys(known))
    parts = name.replace(",", " ").split()
    if len(parts) > 1 and set(parts) <= set(choices):
        hint = " These are several names: give each on its own, in a file as [a, b]."
    else:
        hint = f" Did you mean {close!r}?" if (close := nearest(name, choices)) else ""
    listed = ", ".join(choices[:_MOST_CHOICES_SHOWN])
    if len(choices) > _MOST_CHOICES_SHOWN:
        listed += f" and {len(choices) - _MOST_CHOICES_SHOWN} more"
    return UnknownNameError(f"Unknown {kind} {name[:200]!r}.{hint} Choose from: {listed}.", name)


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` most likely stands for, in any case or letter width."""
    choices = {_folded(choice): choice for choice in known}
    close = get_close_matches(_folded(name[:200]), choices, n=1)
    return choices[close[0]] if close else None


def _folded(name: str) -> str:
    return normalize("NFKC", name).casefold()
