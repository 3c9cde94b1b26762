"""The flags that every command takes, and the settings that they lead to."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from selid.errors import UsageError

Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Alert files; - is stdin.")]
OptionalFiles = Annotated[
    list[str] | None, typer.Argument(metavar="[FILE...]", help="Alert files; - is stdin.")
]

_COMMON = {
    "state": Annotated[
        Path | None, typer.Option(metavar="DIR", help="Embedded state [default: ./selid-state].")
    ],
    "kafka": Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use Kafka instead.")],
    "config": Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="SELID_CONFIG", help="Settings [default: ./selid.toml]."),
    ],
    "set_": Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any setting.")],
}
# Settings with a flag of their own, on the commands that name them.
_FLAGS = {
    "metrics_port": Annotated[int | None, typer.Option(metavar="N", help="Metrics and health; 0 is off.")],
    "host": Annotated[str | None, typer.Option(help="The address that the console binds to.")],
    "port": Annotated[int | None, typer.Option(metavar="N", help="The console's port.")],
    "daily_budget": Annotated[
        int | None, typer.Option("--daily-budget", "--budget", metavar="N", help="Label requests a day.")
    ],
    "with_original": Annotated[bool | None, typer.Option("--with-original", help="Add the source record.")],
    "vocabulary": Annotated[str | None, typer.Option(help="The product whose numbers the verdicts use.")],
    "descriptions": Annotated[
        Path | None, typer.Option(metavar="FILE", help="Attacks described by attributes.")
    ],
}

Command = Callable[..., None]


def flags(*names: str) -> Callable[[Command], Command]:
    def mark(command: Command) -> Command:
        command.__dict__["flags"] = names
        return command

    return mark


def _assignments(pairs: list[str]) -> dict[str, Any]:
    assigned: dict[str, Any] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError("--set takes NAME=VALUE, or TABLE.NAME=VALUE")
        setting, _, entry = name.partition(".")
        setting = setting.replace("-", "_")
        assigned[setting] = {**assigned.get(setting, {}), entry: value} if entry else value
    return assigned


def with_settings(command: Command) -> Command:
    """Replace the command's first parameter, `settings`, by the flags that make them."""
    added = {name: _FLAGS[name] for name in command.__dict__.get("flags", ())} | _COMMON

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from selid.cli.output import start_logging
        from selid.settings import load_settings

        given = {name: value for name in added if (value := arguments.pop(name)) is not None}
        file, pairs = given.pop("config", None), given.pop("set_", [])
        settings = load_settings(_assignments(pairs) | given, file)
        start_logging(settings.log_format)
        command(settings, **arguments)

    parameters = list(inspect.signature(command).parameters.values())[1:] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in added.items()
    ]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
