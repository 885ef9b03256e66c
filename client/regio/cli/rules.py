"""regio rules."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from regio.cli.options import CommandContext, DryRunOption, register_command
from regio.cli.output import open_progress_bar, print_edit_result, print_json, print_table

app = typer.Typer(name="rules", help="Consistency rules between classes.", no_args_is_help=True)


def list_rules(context: CommandContext) -> None:
    """Show the rules."""
    with context.open_collection() as photos:
        rules = list(photos.rules)
    rows = ((rule.class_a, rule.class_b, f"{rule.consistency:g}", rule.origin) for rule in rules)
    print_json(rules) if context.as_json else print_table(
        ("class", "class", "consistency", "origin"), rows
    )


def set_rule(
    context: CommandContext,
    a: str,
    b: str,
    consistency: Annotated[str, typer.Argument(help="From 0 (never together) to 1.")],
    dry_run: DryRunOption = False,
) -> None:
    """Set the consistency of two classes."""
    from regio.rules import Rule
    from regio.rules_csv import parse_consistency

    rule = Rule(a, b, parse_consistency(consistency))
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.rules.edit([rule], dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Set {a}, {b} to {rule.consistency:g}.", context.as_json)


def remove(context: CommandContext, a: str, b: str, dry_run: DryRunOption = False) -> None:
    """Delete a rule. `regio rules learn` will not recreate it."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.rules.edit(remove=[(a, b)], dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Removed the rule for {a}, {b}.", context.as_json)


def learn(context: CommandContext, dry_run: DryRunOption = False) -> None:
    """Learn rules from co-occurrence: in training masks, or else in the stored photos."""
    with context.open_collection() as photos, open_progress_bar() as bar:
        rules, effect = photos.rules.learn(dry_run=dry_run, progress=bar)
    if context.as_json:
        print_json({"rules": rules, "effect": effect})
    else:
        print_edit_result(effect, f"{len(rules):,} learned rules stand.", as_json=False)


def import_rules(context: CommandContext, file: Path, dry_run: DryRunOption = False) -> None:
    """Set rules atomically from a CSV file with the columns class_a, class_b and consistency."""
    from regio.rules_csv import read_rules

    rules = read_rules(file)
    with context.open_collection() as photos, open_progress_bar() as bar:
        effect = photos.rules.edit(rules, dry_run=dry_run, progress=bar)
    print_edit_result(effect, f"Imported {len(rules):,} rules.", context.as_json)


def export(
    context: CommandContext,
    file: Annotated[Path | None, typer.Argument(help="The output file; default: stdout.")] = None,
) -> None:
    """Write the rules as CSV."""
    from regio.rules_csv import write_rules
    from regio.safe_csv import write_atomically

    with context.open_collection() as photos:
        rules = list(photos.rules)
    with write_atomically(file) if file else nullcontext(sys.stdout) as stream:
        write_rules(rules, stream)


register_command(app, list_rules, "list")
register_command(app, set_rule, "set")
register_command(app, remove)
register_command(app, learn)
register_command(app, import_rules, "import")
register_command(app, export, as_json=False)
