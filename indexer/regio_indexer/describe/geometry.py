"""Size, position, colour, shape and topology of a pyramid's regions, as fixed-width records.

Detected objects use the same record. Records are stored as raw bytes, and views.sql has an
accessor for each field.
"""

from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Bools, Pixels, Records
from regio_indexer.describe.colours import COLOUR_NAMES, FRACTION_SCALE, sum_leaf_colours
from regio_indexer.describe.shape import HARMONICS, measure_shapes
from regio_indexer.describe.topology import compute_topology, pack_bitsets
from regio_indexer.segment.pyramid import Pyramid

COORDINATE_SCALE = 65535  # fixed-point scale of fractions of the photo
STD_SCALE = 510  # fixed-point scale of standard deviations, which are at most 1/2
CORRELATION_SCALE = 127  # fixed-point scale of correlations
BORDER_LENGTH_SCALE = 1024  # fixed-point scale of border lengths; a side of the photo is 1
NO_LEVEL = 255  # marks an object, which is on no level of the pyramid

REGION_DTYPE = np.dtype(
    [
        ("parent", "u1"),
        ("first_level", "u1"),
        ("last_level", "u1"),
        ("counted", "?"),  # on the partition level
        ("area", "<u2"),
        ("box", "<u2", 4),
        ("centre", "<u2", 2),
        ("number", "u1"),  # index within its photo
        ("colours", "u1", len(COLOUR_NAMES)),  # each colour's fraction, times FRACTION_SCALE
        ("mean", "u1", 3),  # sRGB
        ("spread", "u1", 2),
        ("slant", "i1"),
        ("fourier", "u1", len(HARMONICS)),  # times FRACTION_SCALE
        # Bitsets of regions; see `topology.Topology`.
        ("sharing", "<u8"),
        ("neighbours", "<u8"),
        ("overlapping", "<u8"),
        ("touching", "<u8"),
        ("within", "<u8"),
    ]
)
BORDER_DTYPE = np.dtype([("a", "u1"), ("b", "u1"), ("length", "<u2")])


@dataclass(frozen=True)
class Geometry:
    regions: Records  # of REGION_DTYPE
    borders: Records  # of BORDER_DTYPE: each pair of neighbours on a common level, with a < b


def is_object(rows: Records) -> Bools:
    return np.asarray(rows["first_level"] == NO_LEVEL)


def measure_regions(pyramid: Pyramid, pixels: Pixels) -> Geometry:
    regions = np.zeros(len(pyramid.parents), REGION_DTYPE)
    regions["number"] = np.arange(len(regions))
    regions["parent"], regions["counted"] = (
        pyramid.parents,
        pyramid.select_level(pyramid.partition_level),
    )
    regions["first_level"], regions["last_level"] = first_levels, last_levels = (
        pyramid.level_ranges.T
    )

    shape = measure_shapes(pyramid, pixels.shape[1] / pixels.shape[0])
    regions["area"] = np.maximum(
        np.rint(shape.cell_counts / pyramid.leaves.size * COORDINATE_SCALE), 1
    )
    regions["box"] = np.rint(shape.boxes * COORDINATE_SCALE)
    regions["centre"] = np.rint(shape.centroids * COORDINATE_SCALE)
    regions["spread"] = np.ceil(shape.stds * STD_SCALE)
    regions["slant"] = np.rint(shape.correlations * CORRELATION_SCALE)
    regions["fourier"] = np.rint(shape.fourier * FRACTION_SCALE)

    colour_counts, sums = sum_leaf_colours(pyramid.leaves, pixels, pyramid.members.shape[1])
    regions["colours"] = np.rint(
        pyramid.members @ colour_counts / shape.cell_counts[:, None] * FRACTION_SCALE
    )
    regions["mean"] = np.rint(pyramid.members @ sums / shape.cell_counts[:, None])

    topology = compute_topology(pyramid)
    regions["sharing"], regions["neighbours"] = (
        pack_bitsets(topology.nested),
        pack_bitsets(topology.border_lengths > 0),
    )
    regions["overlapping"], regions["touching"] = (
        pack_bitsets(topology.overlapping),
        pack_bitsets(topology.touching),
    )
    regions["within"] = pack_bitsets(topology.within)

    has_common_level = np.maximum.outer(first_levels, first_levels) <= np.minimum.outer(
        last_levels, last_levels
    )
    a, b = np.nonzero(np.triu(topology.border_lengths * has_common_level))
    borders = np.zeros(len(a), BORDER_DTYPE)
    borders["a"], borders["b"] = a, b
    borders["length"] = np.clip(
        np.rint(topology.border_lengths[a, b] * BORDER_LENGTH_SCALE), 1, np.iinfo(np.uint16).max
    )
    return Geometry(regions, borders)
