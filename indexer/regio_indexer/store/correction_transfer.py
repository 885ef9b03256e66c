"""Preserves a photo's corrections when its orientation, decoding or descriptors change."""

from collections.abc import Mapping

from regio_indexer.analysis import Analysis
from regio_indexer.decode.orientation import apply_orientation
from regio_indexer.label.corrections import find_closest_row
from regio_indexer.regions import PhotoRegions
from regio_indexer.store.read import from_png, to_png
from regio_sql.session import Session


def transfer_corrections(
    session: Session, image_id: int, old_hash: bytes, new_hash: bytes, orientation: int
) -> list[int]:
    """Move the corrections of `old_hash` to `new_hash`, applying `orientation` to the outlines.

    They are copied, not moved, while another photo has `old_hash`. Returns their ids at `new_hash`.
    """
    is_shared = session.fetch_value("has_pixels", pixel_hash=old_hash)
    query = "copy_corrections" if is_shared else "move_corrections"
    corrections = session.fetch_rows(query, id=image_id, old=old_hash, new=new_hash)
    for correction in corrections:
        outline = apply_orientation(from_png(correction.outline), orientation)
        session.run("update_correction_outline", id=correction.id, outline=to_png(outline))
    return [correction.id for correction in corrections]


def adopt_orphaned_corrections(session: Session, image_id: int, analysis: Analysis) -> list[int]:
    """Transfer orphaned corrections of another orientation of the photo; return their ids."""
    orientations, transferred_ids = analysis.orientation_hashes, []
    if orientations:
        for old_hash in session.fetch_column(
            "select_orphaned_pixel_hashes", pixel_hashes=list(orientations)
        ):
            transferred_ids += transfer_corrections(
                session, image_id, old_hash, analysis.pixel_hash, orientations[old_hash]
            )
    return transferred_ids


def update_example_descriptors(
    session: Session, photos: Mapping[int, PhotoRegions], only_pending: bool = False
) -> None:
    """Set the example descriptors of teaching corrections from `photos`, keyed by image id."""
    for correction in session.fetch_rows(
        "select_teaching_corrections", ids=list(photos), only_pending=only_pending
    ):
        photo = photos[correction.image_id]
        row = find_closest_row(photo, from_png(correction.outline) > 0, correction.is_object)
        session.run(
            "set_taught_descriptor", id=correction.id, taught=photo.batch.descriptors[row].tobytes()
        )
