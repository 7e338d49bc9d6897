"""The flags that follow from the fields of `Experiment` and `ModelSettings`."""

from collections.abc import Iterator
from functools import cached_property
from inspect import Parameter, Signature
from typing import Annotated, Any, ClassVar, get_args, get_origin

import typer
from typer.core import TyperCommand

from synthony_eval.errors import InputError

FailUnder = Annotated[
    list[str] | None,
    typer.Option(metavar="METRIC=VALUE...", help="Exit 1 if a metric is under this."),
]


class OptionsCommand(TyperCommand):
    """A command with flags that follow from the options of a run. `options` returns their values.

    The flags are made when they are first needed, so that `synthony-eval --help` does not import
    pydantic.
    """

    names: ClassVar[tuple[str, ...] | None] = ()
    """The options of `run` that are flags of this command. `None` means all."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._declared_params = vars(self).pop("params")

    @cached_property
    def params(self) -> list[Any]:  # type: ignore[override]
        return [*self._derived_params, *self._declared_params]

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = {flag.name: ctx.params.pop(flag.name) for flag in self._derived_params}
        return super().invoke(ctx)

    def _flags(self) -> dict[str, Parameter]:
        from synthony_eval.runs.experiment import FLAGS, Experiment

        return {
            name: _flag(name, Experiment.model_fields[key], flag, flag.default)
            for name, (key, flag) in FLAGS.items()
            if self.names is None or name in self.names
        }

    @cached_property
    def _derived_params(self) -> list[Any]:
        # Typer makes options from a function's signature alone.
        def holder() -> None: ...

        vars(holder)["__signature__"] = Signature(list(self._flags().values()))
        app = typer.Typer(add_completion=False)
        app.command()(holder)
        return list(typer.main.get_command(app).params)


class ModelCommand(OptionsCommand):
    """A command that also has a flag for each model setting."""

    without: ClassVar[tuple[str, ...]] = ()
    """The settings that have no use in this command."""
    resumes: ClassVar[bool] = False
    """Whether to leave out the settings that are fixed for a whole run."""

    def _flags(self) -> dict[str, Parameter]:
        from synthony_eval.llm.settings import SETTINGS, ModelSettings

        flags = super()._flags()
        for name, setting in SETTINGS.items():
            if setting.help and name not in self.without and not (self.resumes and setting.fixed):
                field = ModelSettings.model_fields[name]
                flags.setdefault(name, _flag(name, field, setting, panel="Model settings"))
        return flags


def taking(
    *names: str, base: type[OptionsCommand] = OptionsCommand, **attributes: object
) -> type[OptionsCommand]:
    """Return the class of a command that has these options of `run` as flags, or else all."""
    return type(base.__name__, (base,), {"names": names or None, **attributes})


def options(context: typer.Context) -> dict[str, Any]:
    """Return the values of the derived flags that were given, as arguments for the Python API."""
    given = {name: value for name, value in context.obj.items() if value is not None}
    if "price" in given:
        given["price"] = _read_price(given["price"])
    return given


def _flag(
    name: str, field: Any, declared: Any, default: str | None = None, panel: str | None = None
) -> Parameter:
    """Return the flag of a pydantic field, whose help and metavar are `declared` beside it."""
    names, callback = [], None
    # A value that is not a number is passed on as text, for the field to check.
    kind: Any = next((kind for kind in _types_in(field.annotation) if kind in (int, float)), str)
    if field.annotation is bool:
        # The one flag reverses the default, and without it the file's value stands.
        kind, names = bool, [f"--{'no-' * field.default}{name.replace('_', '-')}"]
        callback = lambda is_given: not field.default if is_given else None  # noqa: E731
    elif get_origin(field.annotation) in (tuple, list):
        kind = list[kind]
    elif field.default is not None:
        default = default or (str(field.default) if kind is str else f"{field.default:g}")
    option = typer.Option(
        None,
        *names,
        callback=callback,
        help=declared.help,
        metavar=declared.metavar,
        show_default=default or False,
        rich_help_panel=panel,
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)


def _types_in(annotation: object) -> Iterator[object]:
    """Yield a type and all those that it is built from."""
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _read_price(text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise InputError(f"--price takes two numbers, such as 0.15,0.6, not {text!r}.") from None
