"""Training directories as users and labelling tools save them."""

import numpy as np
import pytest
from PIL import Image

import regio
from regio.datasets.class_list import read_class_list
from regio.training import read_training_set

NAMES = ["sky", "forêt", "red ball"]
COLOURS = np.array([[90, 150, 230], [40, 140, 50], [200, 40, 30]])


def write_mask_dataset(directory, classes, values=(0, 1, 2)):
    """Write three images of blue, green and red bands, with masks that label them `values`."""
    for part in ("images", "masks"):
        (directory / part).mkdir()
    for n in range(3):
        band_indices = np.roll(np.arange(96) // 32, 8 * n)[:, None].repeat(128, axis=1)
        pixels = COLOURS[band_indices] + np.random.default_rng(n).integers(-9, 9, (96, 128, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(directory / f"images/{n}.png")
        Image.fromarray(np.uint8(values)[band_indices]).save(directory / f"masks/{n}.png")
    (directory / "classes.txt").write_text(classes)
    return directory


def get_red_band_labels(photos, directory):
    regions = photos.annotate(directory / "images/0.png").regions
    return next(region.labels for region in regions if region.mask[80, 64])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "sky\r\nforêt\r\nred ball\r\n\r\n",
        "Classes\nsky\nforêt\nred ball\n",
        "# Made by hand\nWhat the masks show:\nsky\nforêt\nred ball",
        "# label:color_rgb:parts:actions\nsky:0,0,0::\nforêt:128,0,0::\nred ball:0,128,0::\n",
        "0 sky\n1: forêt\n2,red ball\n",
        'class_name;;\n"sky";;\nforêt;;\n"red ball";;\n',
    ],
)
def test_class_list_formats_and_encodings(tmp_path, text, encoding):
    (tmp_path / "classes.txt").write_bytes(text.encode(encoding))
    assert read_class_list(tmp_path / "classes.txt").names == NAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Garden\n\nsky\nball\n", "line 2 .* is empty"),
        ("sky\n# grass\nball\n", "line 2 .* is a comment"),
        ("1. sky\n2. ball\n", "not with 0, 1, 2"),
        ("Classes\n", "names no class"),
    ],
)
def test_ambiguous_class_numbering_is_rejected(tmp_path, text, message):
    (tmp_path / "classes.txt").write_text(text)
    with pytest.raises(regio.InvalidError, match=message):
        read_class_list(tmp_path / "classes.txt")


@pytest.mark.parametrize("title", ["Garden", "label", "my little garden", "garden v2\nby Ana"])
def test_class_list_with_possible_title_is_rejected(photos, tmp_path, title):
    with pytest.raises(regio.InvalidError, match="may be a title"):
        photos.train(write_mask_dataset(tmp_path, f"{title}\nsky\ngrass\nball\n"))
    assert list(photos.classes) == []


def test_labelmap_is_accepted_as_class_list(photos, tmp_path):
    write_mask_dataset(tmp_path, "Sky:0,0,0::\nGrass:1,1,1::\nBall:2,2,2::\nUnseen:3,3,3::\n")
    (tmp_path / "classes.txt").rename(tmp_path / "labelmap.txt")
    assert photos.train(tmp_path).untrained == ["Unseen"]
    assert get_red_band_labels(photos, tmp_path) == ["Ball"]


def test_white_is_the_second_class_of_black_and_white_masks(photos, tmp_path):
    write_mask_dataset(tmp_path, "ball\n", values=(0, 0, 255))
    with pytest.raises(regio.InvalidError, match="need two classes"):
        photos.train(tmp_path)
    (tmp_path / "classes.txt").write_text("Background\nBall\n")
    assert photos.train(tmp_path).trained == ["Background", "Ball"]
    assert get_red_band_labels(photos, tmp_path) == ["Ball"]


@pytest.mark.parametrize(
    "files",
    [
        "images/1.jpg annotations.json",
        "shots/1.jpg result_coco.json",
        "images/1.jpg labels/1.txt",
        "JPEGImages/1.jpg Annotations/1.xml",
        "train/1.jpg train/_annotations.coco.json",
        "train/dog/1.jpg test/dog/2.jpg",
    ],
)
def test_dataset_subdirectories_are_not_classes(tmp_path, files):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(regio.InvalidError, match="its folders are not classes"):
        read_training_set(tmp_path)


def test_mask_data_sets_are_found_in_any_letter_case(tmp_path):
    write_mask_dataset(tmp_path, "sky\ngrass\nball\n")
    for name in ("images", "masks", "classes.txt"):
        (tmp_path / name).rename(tmp_path / name.upper())
    expected = [(tmp_path / f"IMAGES/{n}.png", tmp_path / f"MASKS/{n}.png") for n in range(3)]
    assert read_training_set(tmp_path).examples == expected


def test_train_may_be_a_class(tmp_path):
    for name in ("train", "bus"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").touch()
    assert read_training_set(tmp_path).classes.names == ["bus", "train"]
