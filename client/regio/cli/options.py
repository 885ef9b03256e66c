"""Options shared by commands, which select the store and the collection."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import regio
from regio.cli.output import open_progress_bar
from regio.settings import resolve_settings
from regio_api.discovery import ServerSettings

if TYPE_CHECKING:
    from regio import Client, Collection

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")

DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Change nothing; show what would change.")
]
ProfileOption = Annotated[
    str | None, typer.Option(help="For a new collection: learned (the default) or classic.")
]


def _make_store_option(help_text: str, *names: str, **kwargs: Any) -> Any:
    return typer.Option(
        *names, help=help_text, rich_help_panel="Store", show_default=False, **kwargs
    )


@dataclass(frozen=True)
class CommandContext:
    """The shared options. `register_command` exposes each field as a command-line option."""

    collection: Annotated[str, typer.Option(help="The collection's name.")] = "photos"
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
    data: Annotated[Path | None, _make_store_option("The data directory.", envvar="REGIO_DATA")] = (
        None
    )
    database: Annotated[
        str | None,
        _make_store_option(
            "A PostgreSQL URL, instead of the embedded database.", envvar="REGIO_DATABASE"
        ),
    ] = None
    model: Annotated[
        Path | None,
        _make_store_option("A directory with the SigLIP 2 checkpoint.", envvar="REGIO_MODEL"),
    ] = None
    detector: Annotated[
        Path | None,
        _make_store_option("A directory with the OWL-ViT checkpoint.", envvar="REGIO_DETECTOR"),
    ] = None
    device: Annotated[str | None, _make_store_option("cpu (the default) or cuda.")] = None
    scheduler: Annotated[
        str | None,
        _make_store_option("A Dask scheduler to run analysis on.", envvar="REGIO_SCHEDULER"),
    ] = None
    workers: Annotated[
        int | None, _make_store_option("How many processes analyse photos.", envvar="REGIO_WORKERS")
    ] = None
    server: Annotated[
        str | None,
        _make_store_option(
            "HOST:PORT of a server, instead of a data directory.", envvar="REGIO_SERVER"
        ),
    ] = None
    token: Annotated[
        str | None, _make_store_option("The token for --server.", envvar="REGIO_TOKEN")
    ] = None
    tls: Annotated[bool, _make_store_option("Connect to --server over TLS.", "--tls")] = False
    ca: Annotated[Path | None, _make_store_option("A certificate to trust; implies --tls.")] = None

    @property
    def settings(self) -> ServerSettings:
        return resolve_settings(
            self.data,
            self.database,
            self.model,
            self.device,
            self.scheduler,
            self.workers,
            self.detector,
        )

    def open_client(self) -> "Client":
        if not self.server:
            return regio.open(**vars(self.settings))
        token, token_file = self.token, self.settings.token_file
        if not token and self.server.rpartition(":")[0] in LOOPBACK_HOSTS and token_file.exists():
            token = token_file.read_text("utf-8")
        return regio.connect(self.server, token=token, tls=self.tls, ca=self.ca)

    @contextmanager
    def open_collection(
        self, create: bool = False, profile: str | None = None
    ) -> Iterator["Collection"]:
        with self.open_client() as client:
            with open_progress_bar() as bar:
                collection = client.collection(
                    self.collection, create=create, profile=profile, progress=bar
                )
            yield collection


def register_command(
    app: typer.Typer,
    function: Callable[..., None],
    name: str | None = None,
    *,
    collection: bool = True,
    as_json: bool = True,
    remote: bool = True,
) -> None:
    """Register `function`, whose first parameter is a CommandContext, as the command `name`.

    Each dataclass parameter is expanded to one option per field. `collection`, `as_json` and
    `remote` enable --collection, --json and the options for connecting to a server.
    """
    enabled = {"collection": collection, "as_json": as_json}
    enabled |= dict.fromkeys(("server", "token", "tls", "ca"), remote)
    context, *command_parameters = inspect.signature(function).parameters.values()
    parameters: list[inspect.Parameter] = []
    groups: list[tuple[inspect.Parameter, list[str]]] = []
    for parameter in (*command_parameters, context):
        if not is_dataclass(parameter.annotation):
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        option_fields = [
            field for field in fields(parameter.annotation) if enabled.get(field.name, True)
        ]
        groups.append((parameter, [field.name for field in option_fields]))
        parameters += (
            inspect.Parameter(
                field.name, parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
            )
            for field in option_fields
        )

    @wraps(function)
    def invoke_command(**values: Any) -> None:
        for group, names in groups:
            values[group.name] = group.annotation(**{name: values.pop(name) for name in names})
        function(**values)

    invoke_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    app.command(name)(invoke_command)
