"""The SQL accessors in views.sql read the fields that the NumPy dtypes define."""

import re
from importlib.resources import files

import numpy as np
import pytest

from regio_indexer.describe.colours import COLOUR_NAMES, FRACTION_SCALE
from regio_indexer.describe.geometry import (
    BORDER_DTYPE,
    BORDER_LENGTH_SCALE,
    COORDINATE_SCALE,
    CORRELATION_SCALE,
    REGION_DTYPE,
    STD_SCALE,
)
from regio_indexer.label.reduction import LABELS_DTYPE, PROBABILITY_SCALE

RECORD_COUNT = 1000
SET_FIELDS = {
    "shares_pixels": "sharing",
    "shares_border": "neighbours",
    "interiors_meet": "overlapping",
    "outlines_meet": "touching",
    "lies_within": "within",
}


def generate_records(dtype, seed):
    """Random bytes, except that booleans are 0 or 1 and a region number is below 64."""
    generator = np.random.default_rng(seed)
    records = np.frombuffer(bytearray(generator.bytes(RECORD_COUNT * dtype.itemsize)), dtype)
    for name in dtype.names:
        if dtype[name].base.kind == "b":
            records[name] = generator.random(records[name].shape) < 0.5
    if dtype == REGION_DTYPE:
        records["number"] %= 64
    return records


REGIONS, OTHER_REGIONS = generate_records(REGION_DTYPE, 0), generate_records(REGION_DTYPE, 1)
BORDERS, LABEL_RECORDS = generate_records(BORDER_DTYPE, 2), generate_records(LABELS_DTYPE, 3)

# By accessor: (records, expected values). A second axis is the accessor's index argument.
ACCESSORS = {
    "parent_id": (REGIONS, np.where(REGIONS["parent"] == 255, None, REGIONS["parent"])),
    "first_level": (REGIONS, REGIONS["first_level"]),
    "last_level": (REGIONS, REGIONS["last_level"]),
    "in_partition": (REGIONS, REGIONS["counted"]),
    "area": (REGIONS, REGIONS["area"] / COORDINATE_SCALE),
    "box_start": (REGIONS, REGIONS["box"][:, :2] / COORDINATE_SCALE),
    "box_end": (REGIONS, REGIONS["box"][:, 2:] / COORDINATE_SCALE),
    "centre": (REGIONS, REGIONS["centre"] / COORDINATE_SCALE),
    "region_id": (REGIONS, REGIONS["number"]),
    "colour_share": (REGIONS, REGIONS["colours"] / FRACTION_SCALE),
    "mean_colour": (REGIONS, np.array([f"#{rgb.tobytes().hex()}" for rgb in REGIONS["mean"]])),
    "spread": (REGIONS, REGIONS["spread"] / STD_SCALE),
    "slant": (REGIONS, REGIONS["slant"] / CORRELATION_SCALE),
    "fourier": (REGIONS, REGIONS["fourier"] / FRACTION_SCALE),
    "border_region": (BORDERS, np.column_stack([BORDERS["a"], BORDERS["b"]])),
    "border_length": (BORDERS, BORDERS["length"] / BORDER_LENGTH_SCALE),
    "candidate_class_id": (LABEL_RECORDS, LABEL_RECORDS["class_id"]),
    "candidate_probability": (LABEL_RECORDS, LABEL_RECORDS["probability"] / PROBABILITY_SCALE),
    "candidate_conflict_id": (LABEL_RECORDS, LABEL_RECORDS["against"]),
    "candidate_dropped": (LABEL_RECORDS, LABEL_RECORDS["dropped"]),
    "label_count": (LABEL_RECORDS, LABEL_RECORDS["kept"]),
    "labels_corrected": (LABEL_RECORDS, LABEL_RECORDS["corrected"]),
}


def evaluate_expression(sql, expression, a, b=()):
    """The value of a SQL `expression` of `a` and `b` for each record."""
    rows = sql.execute(
        f"""SELECT {expression}
        FROM unnest(%s::bytea[], %s::bytea[]) WITH ORDINALITY AS records (a, b, n) ORDER BY n""",
        [[record.tobytes() for record in records] for records in (a, b)],
    )
    return [value for (value,) in rows]


@pytest.mark.parametrize("accessor", ACCESSORS)
def test_field_accessor_matches_dtype(sql, accessor):
    records, expected = ACCESSORS[accessor]
    expression = f"regio_store.{accessor}(a)"
    if expected.ndim == 2:
        start = 2 if accessor == "fourier" else 0  # the first stored harmonic
        indexes = range(start, start + expected.shape[1])
        expression = f"ARRAY[{', '.join(f'regio_store.{accessor}(a, {i})' for i in indexes)}]"
    assert evaluate_expression(sql, expression, records) == expected.tolist()


@pytest.mark.parametrize("accessor", SET_FIELDS)
def test_set_accessor_matches_dtype(sql, accessor):
    expected = (REGIONS[SET_FIELDS[accessor]] >> OTHER_REGIONS["number"]) & 1 == 1
    actual = evaluate_expression(sql, f"regio_store.{accessor}(a, b)", REGIONS, OTHER_REGIONS)
    assert actual == expected.tolist()


def test_label_size_and_colour_names_match(sql):
    assert sql.execute("SELECT regio_store.labels_size()").fetchone() == (LABELS_DTYPE.itemsize,)
    names = "ARRAY(SELECT colour FROM regio_store.colours(a) ORDER BY place)"
    expected = [np.array(COLOUR_NAMES)[shares > 0].tolist() for shares in REGIONS["colours"]]
    assert evaluate_expression(sql, names, REGIONS) == expected


def test_every_accessor_is_covered():
    section = files("regio_sql").joinpath("views.sql").read_text("utf-8").split("-- ====")[1]
    defined = set(re.findall(r"CREATE FUNCTION regio_store\.(\w+)", section))
    assert defined == {*ACCESSORS, *SET_FIELDS, "labels_size", "u16", "fraction", "bitset_contains"}
