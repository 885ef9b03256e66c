"""regio annotate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regio.cli.options import CommandContext, ProfileOption
from regio.cli.output import print_json, print_line, print_table, print_warning
from regio.errors import InvalidError

if TYPE_CHECKING:
    from regio.results import Candidate, Object, Region


def annotate(
    context: CommandContext,
    photo: Annotated[str, typer.Argument(help="A file, or a stored photo's id or key.")],
    out: Annotated[Path | None, typer.Option(help="Draw the result to this image file.")] = None,
    level: Annotated[int | None, typer.Option(help="A pyramid level; 0 is the finest.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show rejected candidates and the rules applied.")
    ] = False,
    profile: ProfileOption = None,
) -> None:
    """Show a photo's objects, its labelled regions and its ACPV. Stores nothing."""
    from dataclasses import replace

    from regio.cli.arguments import resolve_image

    file = Path(photo).expanduser()
    if out and out.exists() and file.exists() and out.samefile(file):
        raise InvalidError("--out names the photo itself; originals are never written to")
    with context.open_collection(create=file.is_file(), profile=profile) as photos:
        source = file if file.is_file() else resolve_image(photos, photo).id
        annotation = photos.annotate(source, all_levels=level is not None)
    if level is not None:
        if not (
            regions := [
                region
                for region in annotation.regions
                if region.levels[0] <= level <= region.levels[1]
            ]
        ):
            max_level = max(region.levels[1] for region in annotation.regions)
            raise InvalidError(f"there is no level {level}; the levels are 0 to {max_level}")
        annotation = replace(annotation, regions=regions)
    if out:
        from regio.cli.annotation_image import draw_annotation

        draw_annotation(annotation, out)
    if context.as_json:
        return print_json(
            replace(annotation, acpv={k or "": v for k, v in annotation.acpv.items()})
        )
    for note in annotation.notes:
        print_warning(note)
    content_labels = (
        content.label + (f" x{content.count}" if content.count > 1 else "")
        for content in annotation.contents
    )
    print_line(f"Shows: {', '.join(content_labels) or 'none of the classes'}")
    if annotation.objects:
        print_table(("object", "box", "label"), map(_format_object_row, annotation.objects))
    header = "region", "area", "box", "labels"
    rows = (
        _format_region_row(region, explain)
        for region in sorted(annotation.regions, key=lambda r: -r.area)
    )
    print_table(header, rows)
    acpv_entries = (
        f"{name or 'unlabelled'} {share:.2f}" for name, share in annotation.acpv.items()
    )
    return print_line(f"ACPV: {', '.join(acpv_entries)}")


def _format_object_row(detected_object: "Object") -> tuple[int, str, str]:
    label = (
        f"{detected_object.label} {detected_object.score:.2f}"
        + " (corrected)" * detected_object.corrected
    )
    return detected_object.id, ",".join(f"{edge:.2f}" for edge in detected_object.box), label


def _format_region_row(region: "Region", explain: bool) -> tuple[int, str, str, str]:
    kept, rejected = (
        region.candidates[: len(region.labels)],
        region.candidates[len(region.labels) :],
    )
    text = ", ".join(_format_candidate(candidate, explain) for candidate in kept) or "unlabelled"
    if kept and kept[0].probability < 0.5:
        text += " (weak)"
    if region.corrected:
        text += " (corrected)"
    if explain and (
        rejected := [
            candidate for candidate in rejected if candidate.prior >= 0.005 or candidate.dropped
        ]
    ):
        text += "; not " + ", ".join(
            _format_candidate(candidate, explain) for candidate in rejected
        )
    return region.id, f"{region.area:.1%}", ",".join(f"{edge:.2f}" for edge in region.box), text


def _format_candidate(candidate: "Candidate", explain: bool) -> str:
    text = f"{candidate.name} {candidate.probability:.2f}"
    if explain and candidate.against:
        verb = "dropped" if candidate.dropped else "lowered"
        rule = f"{candidate.name}, {candidate.against} = {candidate.consistency}"
        return f"{text} ({verb} from {candidate.prior:.2f} by the rule {rule})"
    if explain and candidate.dropped:
        return f"{text} (dropped from {candidate.prior:.2f} by a correction)"
    return text
