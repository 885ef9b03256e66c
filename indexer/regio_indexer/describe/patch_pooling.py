"""Pool patch features into region features, with minimal leakage from the rest of the photo.

The model is trained on whole photos. It stores global scene information in patches of plain
background, and its head attends to those. So a region's vector is the mean of its patches minus a
multiple of the global vector, which is larger for large regions, as they are likely background.
The constants were tuned on MSRC's labels and on searches for COCO's objects.
"""

import numpy as np

from regio_indexer.arrays import Floats, Integers
from regio_indexer.siglip.vision import PatchFeatures

# Each range is interpolated from a small to a large region, by the logarithm of the region's area.
AREA_RANGE = 0.02, 0.4  # fractions of the photo
ATTENTION_EXPONENT_RANGE = 0.1, -0.6  # exponent of the head's attention in a patch's weight
GLOBAL_WEIGHT_RANGE = 0.1, 0.4  # multiple of the global vector that is subtracted


def pool_regions(coverage: Floats, patches: PatchFeatures, global_vector: Floats) -> Floats:
    """Return the (regions, width) pooled vectors.

    `coverage` is (regions, patches): the fraction of each patch in each region. `global_vector` is
    the head's pooled value for the whole photo.
    """
    log_areas = np.log(coverage.mean(axis=1, keepdims=True))
    attention_exponents, global_weights = (
        np.interp(log_areas, np.log(AREA_RANGE), value_range)
        for value_range in (ATTENTION_EXPONENT_RANGE, GLOBAL_WEIGHT_RANGE)
    )
    salience = patches.logits.mean(axis=1) - patches.logits.mean()
    weights = coverage**2 * np.exp(attention_exponents * salience)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights.astype(np.float32) @ patches.values - global_weights * global_vector)


def compute_box_coverage(boxes: Floats, layout: Integers) -> Floats:
    """Return the (boxes, patches) coverage of `boxes`, which may extend outside the image.

    An object rarely fills the corners of its box, so coverage decreases towards the edges.
    """
    axis_coverages = []
    for axis, patch_count in zip((1, 0), layout.shape, strict=True):
        start, length = boxes[:, [axis]], boxes[:, [axis + 2]] - boxes[:, [axis]]
        positions = np.clip((np.linspace(0, 1, patch_count + 1) - start) / length, 0, 1)
        axis_coverages.append(np.diff(positions**2 * (3 - 2 * positions)) * length * patch_count)
    coverage = np.empty((len(boxes), layout.size), np.float32)
    coverage[:, layout] = axis_coverages[0][:, :, None] * axis_coverages[1][:, None, :]
    return coverage
