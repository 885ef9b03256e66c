"""Distinguish a copy from another image of one template, such as an invoice with other amounts."""

from dataclasses import dataclass

import cv2
import numpy as np

from regio_indexer.arrays import Bools, Floats
from regio_indexer.duplicates.registration import RegisteredPair, blur, compute_contrast

CONTRAST_OFFSET = 100.0  # grey levels; keeps the difference of JPEG noise small at low contrast
MAX_FLAT_CONTRAST = 6.0  # grey levels
MIN_DOCUMENT_FLAT_SHARE = 0.4  # of the overlap
MAX_DOCUMENT_DIFFERENCE = 0.18
MAX_PHOTO_DIFFERENCE = 0.25
REGION_DIFFERENCE = 0.15  # pixels above it are dilated into regions
REGION_KERNEL = np.ones((13, 13))
BACKGROUND_TOLERANCE = 10.0  # grey levels from a region's median
MIN_BACKGROUND_SHARE = 0.4  # of a region
MIN_DETAIL_RATIO = 0.75  # of the less detailed image's region to the other's


@dataclass(frozen=True)
class Difference:
    peak: float  # the largest local difference, relative to the contrast there; about 0 to 1
    has_text_change: bool


def measure_difference(pair: RegisteredPair) -> Difference:
    """In a document, which is mostly flat, any local difference is a text change. A photo may have
    gained a caption or a watermark, so only text that replaces other text counts there."""
    contrast = np.maximum(compute_contrast(pair.first), compute_contrast(pair.second))
    residual = pair.first - pair.second
    residual -= cv2.blur(residual, (9, 9))  # removes differences in brightness
    difference = np.abs(residual) / (contrast + CONTRAST_OFFSET) * pair.overlap
    peak = float(difference.max())
    flat_count = (pair.overlap & (contrast < MAX_FLAT_CONTRAST)).sum()
    if flat_count >= MIN_DOCUMENT_FLAT_SHARE * pair.overlap.sum():
        return Difference(peak, peak > MAX_DOCUMENT_DIFFERENCE)
    changed = cv2.dilate((difference > REGION_DIFFERENCE).astype(np.uint8), REGION_KERNEL)
    _, labels = cv2.connectedComponents(changed)
    regions = (labels == label for label in np.unique(labels[difference > MAX_PHOTO_DIFFERENCE]))
    details = pair.first - blur(pair.first, 2), pair.second - blur(pair.second, 2)
    return Difference(peak, any(_is_replaced_text(pair, details, region) for region in regions))


def _is_replaced_text(pair: RegisteredPair, details: tuple[Floats, Floats], region: Bools) -> bool:
    """Whether both images have similar amounts of detail in `region`, on a flat background."""
    first, second = pair.first[region], pair.second[region]
    deviation = np.maximum(np.abs(first - np.median(first)), np.abs(second - np.median(second)))
    lower, higher = sorted(detail[region].std() for detail in details)
    background_share = (deviation < BACKGROUND_TOLERANCE).mean()
    return bool(background_share > MIN_BACKGROUND_SHARE and lower > MIN_DETAIL_RATIO * higher)
