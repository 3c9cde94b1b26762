"""The commands, in the order that `--help` shows them."""

import typer

from selid.cli import admin, loop, services, trials
from selid.cli.options import with_settings

app = typer.Typer(
    help="Triage IDS alerts: ask analysts about the few that teach the most, and score the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print payloads and secrets
    rich_markup_mode=None,
)

for command in (
    trials.demo,
    services.run,
    loop.select,
    loop.label,
    loop.train,
    loop.score,
    trials.simulate,
    admin.status,
    admin.models,
    admin.forget,
    admin.export,
    admin.import_,
    services.worker,
    services.selector,
    services.trainer,
    services.console,
):
    app.command(command.__name__.rstrip("_"))(with_settings(command))
