"""The whole-photo features of the thesis's chapter 2, and their distances."""

import cv2
import numpy as np
from scipy.special import entr

from regio_indexer.arrays import Bytes, Floats, Pixels, Records

HISTOGRAM_BINS = 64  # section 2.1.1
DAMPING = 2 + 4 * np.arange(HISTOGRAM_BINS, dtype=np.float32)  # 2.1
THUMBNAIL_SIDE = 32  # section 2.1.2
GREY_LEVELS = 16  # of the co-occurrence matrix

GLOBAL_DTYPE = np.dtype(
    [
        ("histogram", "<f2", (3, HISTOGRAM_BINS)),
        ("thumbnail", "u1", (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)),
        ("texture", "<f2", 3),  # contrast, homogeneity, entropy
        ("peak", "u1", 2),  # the most frequent pair of grey levels
    ]
)


def compute_global_descriptor(pixels: Pixels) -> Bytes:
    """Return a GLOBAL_DTYPE record, as bytes."""
    record = np.zeros(1, GLOBAL_DTYPE)
    counts = [
        cv2.calcHist([pixels], [channel], None, [HISTOGRAM_BINS], [0, 256]) for channel in range(3)
    ]
    record["histogram"] = np.reshape(counts, (3, HISTOGRAM_BINS)) / pixels[..., 0].size
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
    record["thumbnail"] = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    matrix = compute_cooccurrence_matrix(pixels)
    i, j = np.indices(matrix.shape)
    record["texture"] = (
        ((i - j) ** 2 * matrix).sum(),  # 2.4
        (matrix / (1 + np.abs(i - j))).sum(),  # 2.6
        entr(matrix).sum(),  # 2.8
    )
    record["peak"] = divmod(matrix.argmax(), GREY_LEVELS)  # 2.10
    return record.view(np.uint8)


def view_global_records(descriptors: Bytes) -> Records:
    return np.ascontiguousarray(descriptors).view(GLOBAL_DTYPE).reshape(-1)


def compute_cooccurrence_matrix(pixels: Pixels) -> Floats:
    """Return the grey-level co-occurrence matrix for the offset (1, 1), summing to 1 (2.3)."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.intp) * GREY_LEVELS // 256
    pairs = grey[:-1, :-1] * GREY_LEVELS + grey[1:, 1:]
    counts = np.bincount(pairs.ravel(), minlength=GREY_LEVELS**2)
    return counts.reshape(GREY_LEVELS, GREY_LEVELS) / max(pairs.size, 1)


def compute_global_distances(query: Bytes, candidates: Bytes) -> Floats:
    """Return (candidates, 6) distances from the single descriptor `query`.

    The columns are histogram, thumbnail, contrast, homogeneity, entropy and peak.
    """

    def compute_differences(field: str) -> Floats:
        differences: Floats = np.subtract(
            view_global_records(candidates)[field], view_global_records(query)[field], dtype="f4"
        )
        return np.abs(differences, out=differences)

    return np.column_stack(
        [
            np.sqrt(((compute_differences("histogram") / DAMPING) ** 2).sum(axis=(1, 2))),  # 2.1
            compute_differences("thumbnail").sum(axis=(1, 2, 3)),  # 2.2
            compute_differences("texture"),  # 2.5, 2.7, 2.9
            compute_differences("peak").sum(axis=1),  # 2.11
        ]
    )
