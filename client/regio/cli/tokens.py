"""regio tokens."""

from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext, register_command
from regio.cli.output import print_json, print_line, print_table

if TYPE_CHECKING:
    from regio.results import Token

app = typer.Typer(name="tokens", help="Access tokens for TCP clients.", no_args_is_help=True)


def create(
    context: CommandContext,
    name: str,
    write: Annotated[bool, typer.Option("--write", help="Grant write access.")] = False,
    originals: Annotated[
        bool, typer.Option("--originals", help="Allow downloading the original files.")
    ] = False,
    collections: Annotated[
        list[str] | None, typer.Option("--collection", help="Only this collection. Repeatable.")
    ] = None,
) -> None:
    """Create a token, read-only by default. Its secret is printed only once."""
    with context.open_client() as client:
        secret = client.create_token(
            name, write=write, originals=originals, collections=collections or ()
        )
    print_json({"token": secret}) if context.as_json else print_line(secret)


def list_tokens(context: CommandContext) -> None:
    """Show the tokens' names and permissions."""
    with context.open_client() as client:
        tokens = client.tokens()
    rows = (
        (token.name, _format_permissions(token), ", ".join(token.collections) or "(all)")
        for token in tokens
    )
    print_json(tokens) if context.as_json else print_table(("name", "rights", "collections"), rows)


def _format_permissions(token: "Token") -> str:
    if token.revoked:
        return "revoked"
    access = "read-write" if token.can_write else "read-only"
    return access + ", originals" * token.can_fetch_originals + " (disabled)" * token.disabled


def enable(context: CommandContext, names: list[str]) -> None:
    """Enable tokens that a restore has disabled."""
    with context.open_client() as client:
        for name in names:
            client.enable_token(name)
            print_line(f"Enabled {name}.")


def revoke(context: CommandContext, name: str) -> None:
    """Revoke a token."""
    with context.open_client() as client:
        client.revoke_token(name)
    print_line(f"Revoked {name}.")


register_command(app, create, collection=False, remote=False)
register_command(app, list_tokens, "list", collection=False, remote=False)
for function in (enable, revoke):
    register_command(app, function, collection=False, remote=False, as_json=False)
