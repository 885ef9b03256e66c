"""Photo analysis from a file's bytes. Independent of the database, classes and rules."""

import hashlib
from dataclasses import dataclass, field, replace

import cv2

from regio_indexer import profiles
from regio_indexer.arrays import Box, Bytes, Pixels
from regio_indexer.decode import DecodedPhoto, decode_photo
from regio_indexer.decode.orientation import (
    ORIENTATIONS,
    UPRIGHT,
    apply_orientation,
    compute_relative_orientation,
)
from regio_indexer.describe.geometry import measure_regions
from regio_indexer.metadata.model import PhotoMetadata
from regio_indexer.profiles.base import Profile
from regio_indexer.regions import PhotoRegions

PREVIEW_JPEG_QUALITY = 85


@dataclass(frozen=True)
class Analysis:
    version: str
    width: int  # of the upright original
    height: int
    pixel_hash: bytes  # unaffected by edits of the file's metadata
    preview: bytes  # JPEG
    regions: PhotoRegions
    applied_orientation: int = UPRIGHT  # see DecodedPhoto
    embedded_metadata: PhotoMetadata = field(default_factory=PhotoMetadata)  # excludes sidecars
    # The `pixel_hash` of each rotation and reflection of the pixels, with the orientation that
    # transforms it to these pixels. Empty unless requested; not stored.
    orientation_hashes: dict[bytes, int] = field(default_factory=dict)

    @property
    def pixel_hashes(self) -> list[bytes]:
        return [self.pixel_hash, *self.orientation_hashes]


def analyse_photo(
    data: bytes,
    version: str,
    runtime: profiles.RuntimeConfig,
    orientation: int | None = None,
    with_orientation_hashes: bool = False,
) -> Analysis:
    profile = profiles.load_profile(version, runtime)
    photo = decode_photo(data, orientation)
    hashes = _hash_orientations(photo.pixels) if with_orientation_hashes else {}
    return replace(_analyse_decoded(photo, profile), orientation_hashes=hashes)


def reanalyse_photo(
    data: bytes, stored: Analysis, runtime: profiles.RuntimeConfig, orientation: int | None
) -> Analysis:
    """Update `stored` after a change of decoder, orientation or metadata.

    The regions are recomputed only if the pixel hash of `data` differs from that of `stored`.
    """
    photo = decode_photo(data, orientation)
    if _hash_pixels(photo.pixels) == stored.pixel_hash:
        analysis = replace(
            stored,
            width=photo.width,
            height=photo.height,
            applied_orientation=photo.applied_orientation,
            embedded_metadata=photo.metadata,
        )
    else:
        analysis = _analyse_decoded(photo, profiles.load_profile(stored.version, runtime))
    return replace(analysis, orientation_hashes=_hash_orientations(photo.pixels))


def hash_file_pixels(data: bytes) -> bytes:
    """Return the `Analysis.pixel_hash` of the file `data`, without analysing it."""
    return _hash_pixels(decode_photo(data).pixels)


def _hash_pixels(pixels: Pixels) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()


def _hash_orientations(pixels: Pixels) -> dict[bytes, int]:
    """Return `Analysis.orientation_hashes` for `pixels`.

    `decode_photo` resizes before it rotates, so the hashes are exact for the same file with
    another orientation tag.
    """
    hashes = {
        _hash_pixels(apply_orientation(pixels, o)): compute_relative_orientation(o, UPRIGHT)
        for o in reversed(ORIENTATIONS)
    }
    del hashes[_hash_pixels(pixels)]
    return hashes


def _analyse_decoded(photo: DecodedPhoto, profile: Profile) -> Analysis:
    bgr = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2BGR)
    _, preview = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_JPEG_QUALITY])
    return Analysis(
        profile.version,
        photo.width,
        photo.height,
        _hash_pixels(photo.pixels),
        preview.tobytes(),
        extract_regions(photo.pixels, profile),
        photo.applied_orientation,
        photo.metadata,
    )


def extract_regions(pixels: Pixels, profile: Profile) -> PhotoRegions:
    description = profile.analyser.describe_photo(pixels)
    return PhotoRegions(
        description.pyramid,
        measure_regions(description.pyramid, pixels),
        description.descriptors,
        description.global_descriptor,
    )


def run_detection_stage(
    preview: bytes,
    regions: PhotoRegions,
    version: str,
    runtime: profiles.RuntimeConfig,
    detect_objects: bool = True,
) -> PhotoRegions:
    stage = profiles.load_profile(version, runtime).detection_stage
    return (
        stage.run_stage(decode_photo(preview).pixels, regions, detect_objects) if stage else regions
    )


def analyse_all_stages(data: bytes, version: str, runtime: profiles.RuntimeConfig) -> Analysis:
    """Run the first pass and then the detection stage, exactly as for a stored photo."""
    analysis = analyse_photo(data, version, runtime)
    return replace(
        analysis, regions=run_detection_stage(analysis.preview, analysis.regions, version, runtime)
    )


def analyse_box(data: bytes, box: Box, version: str, runtime: profiles.RuntimeConfig) -> Bytes:
    return profiles.load_profile(version, runtime).analyser.describe_box(
        decode_photo(data).pixels, box
    )
