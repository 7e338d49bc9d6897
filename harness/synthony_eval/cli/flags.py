"""The flags that more than one command takes, and those that follow from the model settings."""

from functools import cached_property
from inspect import Parameter, Signature
from typing import Annotated, Any, ClassVar, get_args

import typer
from typer.core import TyperCommand

from synthony_eval.errors import InputError

Suite = Annotated[str | None, typer.Option(help="A suite's name or file.", show_default="paper")]
Split = Annotated[str | None, typer.Option(help="test, train or all.")]
Seed = Annotated[
    int | None,
    typer.Option(help="Fixes the sample, the shuffles and a model's seed.", show_default="0"),
]
Intents = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME...", help="Names, or weights such as privacy=2,utility=1."),
]
Cases = Annotated[
    list[str] | None, typer.Option(metavar="ID...", help="Only these, such as abalone/privacy.")
]
Tables = Annotated[
    list[str] | None, typer.Option(metavar="NAME...", help="Only the cases of these tables.")
]
Sample = Annotated[
    int | None,
    typer.Option(metavar="N", help="Only N cases, spread evenly over tables and intents."),
]
Registry = Annotated[str | None, typer.Option(help="published, calibrated, or a file.")]
FailUnder = Annotated[
    list[str] | None, typer.Option(metavar="METRIC=VALUE", help="Exit 1 if a metric is under this.")
]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD", help="Stop, resumably, before spending more in all.")
]


class ModelCommand(TyperCommand):
    """A command that also has a flag for each model setting. `model_options` returns their values.

    The flags are made when they are first needed, so that `synthony-eval --help` does not import
    pydantic.
    """

    without: ClassVar[tuple[str, ...]] = ()
    """The settings that have no use in this command."""
    resumes: ClassVar[bool] = False
    """Whether to leave out the settings that are fixed for a whole run."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._declared_params = vars(self).pop("params")

    @cached_property
    def params(self) -> list[Any]:  # type: ignore[override]
        return [*self._declared_params, *self._model_params]

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = {flag.name: ctx.params.pop(flag.name) for flag in self._model_params}
        return super().invoke(ctx)

    @cached_property
    def _model_params(self) -> list[Any]:
        from synthony_eval.llm.settings import SETTINGS

        names = [
            name
            for name, setting in SETTINGS.items()
            if setting.help and name not in self.without and not (self.resumes and setting.fixed)
        ]

        # Typer makes options from a function's signature alone.
        def holder() -> None: ...

        vars(holder)["__signature__"] = Signature([_model_flag(name) for name in names])
        app = typer.Typer(add_completion=False)
        app.command()(holder)
        return list(typer.main.get_command(app).params)


class ResumeCommand(ModelCommand):
    resumes = True


def model_options(context: typer.Context) -> dict[str, Any]:
    """Return the model settings that a `ModelCommand` was given, by name."""
    options = {name: value for name, value in context.obj.items() if value is not None}
    if "price" in options:
        options["price"] = _read_price(options["price"])
    return options


def _model_flag(name: str) -> Parameter:
    from synthony_eval.llm.settings import SETTINGS, ModelSettings

    setting, field = SETTINGS[name], ModelSettings.model_fields[name]
    kinds = get_args(field.annotation) or (field.annotation,)
    # A value that is not a number is passed on as text, for `ModelSettings` to check.
    kind = next((kind for kind in kinds if kind in (int, float)), str)
    default = field.default if kind is str or field.default is None else f"{field.default:g}"
    option = typer.Option(
        None,
        help=setting.help,
        metavar=setting.metavar,
        show_default=default or False,
        rich_help_panel="Model settings",
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)


def _read_price(text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise InputError(f"--price takes two numbers, such as 0.15,0.6, not {text!r}.") from None
