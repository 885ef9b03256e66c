import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from regio.cli import annotation_image
from regio.errors import InvalidError
from regio.results import Object
from tests.synthetic_photos import encode_image, generate_photo


@pytest.fixture
def annotation(trained_collection):
    return trained_collection.annotate(generate_photo("street", 0))


def test_box_is_drawn_at_object_position(annotation, tmp_path):
    detection = Object(99, "слон $x$\n", 0.9, (0.25, 0.5, 0.75, 1.0), False)
    black = encode_image(np.zeros((200, 400, 3), np.uint8), "JPEG")
    annotated = replace(annotation, preview=black, objects=[detection], regions=[], acpv={})
    annotation_image.draw_annotation(annotated, tmp_path / "out.png")
    pixels = np.asarray(Image.open(tmp_path / "out.png"))[
        annotation_image.MARGIN :, annotation_image.MARGIN :
    ]
    rows, columns = np.nonzero(
        (pixels == annotation_image._compute_class_colour(detection.label)).all(axis=2)
    )
    drawn_box = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / (
        900,
        450,
        900,
        450,
    )
    assert drawn_box == pytest.approx(detection.box, abs=0.01)


def test_label_anchor_is_inside_region(annotation):
    for region in annotation.regions:
        x, y = (
            annotation_image._find_label_anchor(region) * annotation_image.ANCHOR_GRID_SIZE
        ).astype(int)
        assert region.mask_at(annotation_image.ANCHOR_GRID_SIZE, annotation_image.ANCHOR_GRID_SIZE)[
            y, x
        ]


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2)])
def test_a_photo_of_any_shape_is_drawn(annotation, tmp_path, shape):
    preview = encode_image(np.zeros((*shape, 3), np.uint8), "JPEG")
    annotation_image.draw_annotation(replace(annotation, preview=preview), tmp_path / "out.JPG")
    assert Image.open(tmp_path / "out.JPG").format == "JPEG"


@pytest.mark.parametrize("name", ["out", "out.txt", "out.psd"])
def test_unsupported_output_extension_is_rejected(annotation, tmp_path, name):
    with pytest.raises(InvalidError, match=r"end it in \.png"):
        annotation_image.draw_annotation(annotation, tmp_path / name)
    assert not (tmp_path / name).exists()


def test_drawing_imports_no_plotting_library():
    code = "import sys, regio.cli.annotation_image; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy", "rich"} & set(imported)
