"""Reading COCO and YOLO datasets in the layouts of labelling tools, and training on them."""

import json
import tracemalloc

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base
from pycocotools import mask as coco_masks

import regio
from regio.datasets.coco_shapes import decode_rle
from regio.training import read_training_set
from regio_indexer.training.annotations import RASTER_SIZE, AnnotatedShape, rasterise_shapes
from tests.servers import run_in_process_server
from tests.synthetic_photos import CLASSES, SCENES, encode_image, generate_photo, render_scene

YOLO_LINE = "1 0.5 0.75 0.5 0.5\n"
DOG = [("dog", (0.25, 0.5, 0.75, 1.0))]
YAML = "names:\n  0: no\n  1: dog\n"
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


def build_coco_json(file_name="a.jpg", categories=None, **changes):
    box = {"image_id": 0, "category_id": 7, "bbox": [50, 50, 100, 50], "segmentation": []}
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": file_name, "width": 200, "height": 100}],
            "categories": categories or [{"id": 9, "name": "no"}, {"id": 7, "name": "dog"}],
            "annotations": [box | changes],
        }
    )


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def read_boxes(source):
    training_set = read_training_set(source)
    assert all(path.is_file() for path, _ in training_set.examples)
    return [
        [
            (training_set.classes.names[s.class_number], get_box_edges(s.box))
            for s in annotation.shapes
        ]
        for _, annotation in training_set.examples
    ]


def get_box_edges(box):
    return tuple(round(edge, 9) for edge in (box.x0, box.y0, box.x1, box.y1))


def encode_rle(mask):
    encoded = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    return encoded | {"counts": encoded["counts"].decode()}


ROBOFLOW = [
    {"id": 0, "name": "dog", "supercategory": "none"},
    {"id": 1, "name": "no", "supercategory": "dog"},
    {"id": 7, "name": "dog", "supercategory": "dog"},
]
LAYOUTS = {
    "CVAT COCO": {
        "annotations/instances_default.json": build_coco_json(),
        "images/default/a.jpg": "",
    },
    "Label Studio COCO": {
        "result.json": build_coco_json("/data/upload/3/a.jpg"),
        "images/a.jpg": "",
    },
    "Windows COCO": {
        "result.json": build_coco_json("images\\a.jpg").encode("utf-16"),
        "images/a.jpg": "",
    },
    "Roboflow COCO": {
        "train/_annotations.coco.json": build_coco_json(categories=ROBOFLOW),
        "train/a.jpg": "",
        "valid/_annotations.coco.json": build_coco_json(),
        "valid/a.jpg": "",
    },
    "CVAT's turned box": {
        "annotations/instances_Train.json": build_coco_json(
            bbox=[75, 25, 50, 100], attributes={"occluded": False, "rotation": 270.0}
        ),
        "images/Train/a.jpg": "",
    },
    "flat polygon": {
        "coco.json": build_coco_json(bbox=None, segmentation=[50, 50, 150, 50, 150.0, 100]),
        "a.jpg": "",
    },
    "polygon alone": {
        "coco.json": build_coco_json(bbox=[], segmentation=[[50, 50, 150, 50, 150, 100]]),
        "a.jpg": "",
    },
    "Ultralytics": {
        "data.yaml": YAML,
        "images/train/a.b.jpg": "",
        "labels/train/a.b.txt": YOLO_LINE,
    },
    "Roboflow YOLO": {
        "data.yaml": "train: ../train/images\nnc: 2\nnames: ['no', 'dog']",
        "train/images/a.jpg": "",
        "train/labels/a.txt": "1 0.25 0.5 0.75 0.5 0.75 1.01",
        "test/images/a.jpg": "",
        "test/labels/a.txt": YOLO_LINE,
    },
    "CVAT YOLO": {
        "obj.names": "no\ndog\n",
        "obj_train_data/a.jpg": "",
        "obj_train_data/a.txt": YOLO_LINE,
    },
    "CVAT's tracks": {"data.yaml": YAML, "a.jpg": "", "a.txt": "1 0.5 0.75 0.5 0.5 12"},
    "Ultralytics pose": {
        "data.yaml": YAML + "kpt_shape: [2, 2]",
        "a.jpg": "",
        "a.txt": "1 0.5 0.75 0.5 0.5 0.4 0.6 0.6 0.9",
    },
    "Label Studio pose, with a number of the user's": {
        "classes.txt": "dog\nno\n",
        "notes.json": '{"categories": [{"id": 5, "name": "dog"}, {"id": 0, "name": "no"}]}',
        "images/a.jpg": "",
        "labels/a.txt": "5 0.5 0.75 0.5 0.5 0.4 0.6 2 0.0 0.0 0",
    },
    "Roboflow Darknet": {
        "train/_darknet.labels": "no\ndog",
        "train/a.jpg": "",
        "train/a.txt": YOLO_LINE,
        "valid/b.jpg": "",
    },
    "upper-case YOLO": {"classes.TXT": "no\ndog", "Images/a.JPG": "", "Labels/a.TXT": YOLO_LINE},
    "upper-case COCO": {"result.JSON": build_coco_json(), "Images/a.jpg": ""},
    "labelImg": {"labels/classes.txt": "no\ndog", "images/a.jpg": "", "labels/a.txt": YOLO_LINE},
    "edited in Windows": {
        "classes.txt": "Classes\r\nno\r\ndog\r\n".encode("utf-16"),
        "images/a.JPG": "",
        "images/._a.JPG": "",
        "labels/a.txt": "\ufeff1\t0,5 0,75 0,5 0,5\r\n\r\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_layouts_parse_to_same_box(tmp_path, layout):
    assert read_boxes(write_files(tmp_path, LAYOUTS[layout])) == [DOG]
    assert read_training_set(tmp_path).classes.names == ["no", "dog"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data.yaml": YAML, "a.txt": "2 .5 .5 .1 .1"}, "line 1 of .*a.txt: its class is 2"),
        ({"data.yaml": YAML, "a.txt": "1 50 50 10 10"}, "fractions"),
        ({"data.yaml": YAML, "a.txt": "1 .5 .5"}, "neither a box"),
        ({"data.yaml": YAML, "b.txt": YOLO_LINE}, "no photo in .* has boxes"),
        ({"data.yaml": "names: {1: dog}"}, "numbered from 0"),
        ({"data.yaml": "names: ["}, "not YAML"),
        ({"classes.txt": "My pets\nno\ndog", "a.txt": YOLO_LINE}, "may be a title"),
        ({"coco.json": build_coco_json()[:-9]}, "not a COCO file"),
        ({"coco.json": build_coco_json("b.jpg")}, "none of the photos .* was found"),
        ({"coco.json": build_coco_json(bbox=[1, 2, 3, 4, 0.5])}, "not x, y, width and height"),
        ({"coco.json": build_coco_json(bbox=[None, 2, 3, 4])}, "bbox of image 0"),
        (
            {"coco.json": build_coco_json(categories=[{"id": 7, "name": None}])},
            "category 7 has no name",
        ),
        ({"data.yaml": "names: " + "[" * 5000}, "nested too deeply"),
        ({"data.yaml": ALIAS_BOMB + "names: *a30"}, "needs `names`"),
        ({"data.yaml": ALIAS_BOMB + YAML + "train: *a30"}, "`train` in .* must be a path"),
        ({"data.yaml": YAML + "train: absent", "a.txt": YOLO_LINE}, "'absent', which is not found"),
        ({"data.yaml": 'names: ["\\UFFFFFFFF"]'}, "not YAML"),
        ({"data.yaml": 'names: [no, "\\ud800"]', "a.txt": YOLO_LINE}, "not valid Unicode"),
        ({"data.yaml": YAML, "a.txt": "1 nan .5 inf .1"}, "fractions"),
        ({"classes.txt": "dog", "notes.json": "[" * 100_000}, "does not list categories"),
        ({"classes.txt": "a", "notes.json": '{"categories": [{"id": 1e999}]}'}, "does not list"),
        (
            {"coco.json": build_coco_json().replace("200", str(2**40))},
            "width of image 0 is 1099511627776",
        ),
        ({"coco.json": build_coco_json().replace("200", "-200")}, "width of image 0 is -200"),
        ({"coco.json": build_coco_json().replace("200", "1e999999999")}, "width of image 0"),
        ({"coco.json": build_coco_json().replace("200", "1e" + "9" * 30)}, "not a COCO file"),
        ({"coco.json": build_coco_json().replace("200", "9" * 400)}, "not a COCO file"),
        ({"coco.json": build_coco_json().replace("200", "9" * 5000)}, "not a COCO file"),
        (
            {"coco.json": build_coco_json().replace("200", "[" * 10**5 + "]" * 10**5)},
            "nesting depth",
        ),
        ({"coco.json": build_coco_json(bbox=["nan", 2, 3, 4])}, "bbox of image 0"),
        (
            {"coco.json": build_coco_json(segmentation=[[1, 2, 3, 4, 5, "inf"]])},
            "inf is out of range",
        ),
        (
            {"coco.json": build_coco_json(segmentation={"counts": [2**40]})},
            "a run length of image 0",
        ),
        (
            {"coco.json": build_coco_json(segmentation={"counts": "o" * 999})},
            "run length is out of range",
        ),
        ({"coco.json": build_coco_json(image_id=4)}, "image_id 4"),
        ({"coco.json": build_coco_json(category_id=3)}, "category_id 3"),
        (
            {"coco.json": build_coco_json(segmentation={"counts": [1, 2]})},
            "not of the image's size",
        ),
    ],
)
def test_invalid_dataset_error_states_cause(tmp_path, files, cause):
    with pytest.raises(regio.InvalidError, match=cause):
        read_training_set(write_files(tmp_path, files | {"a.jpg": ""}))


@given(st.permutations(["images", "categories", "annotations"]), st.permutations(range(9)))
@settings(max_examples=20, deadline=None)
def test_coco_parsing_is_order_independent(tmp_path_factory, section_order, order):
    content = json.loads(build_coco_json())
    content["images"] = [content["images"][0] | {"id": n} for n in range(3)]
    content["annotations"] = [
        {"image_id": n % 3, "category_id": 7, "bbox": [25 * (n // 3), 0, 50, 25 * (n % 3 + 1)]}
        for n in order
    ]
    files = {"coco.json": json.dumps({name: content[name] for name in section_order}), "a.jpg": ""}
    assert [
        sorted(image_boxes)
        for image_boxes in read_boxes(write_files(tmp_path_factory.mktemp("order"), files))
    ] == [
        [("dog", (x, 0, x + 0.25, bottom)) for x in (0, 0.125, 0.25)]
        for bottom in (0.25, 0.5, 0.75)
    ]


def test_coco_file_is_streamed(tmp_path):
    content = json.loads(build_coco_json(note="a long one " * 500))
    content["annotations"] *= 1000
    write_files(tmp_path, {"coco.json": json.dumps(content), "a.jpg": ""})
    tracemalloc.start()
    try:
        read_training_set(tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "coco.json").stat().st_size


def test_label_studio_extra_entries_are_ignored(tmp_path):
    """Duplicate entries for one photo, a photo without dimensions, and keypoint annotations."""
    content = json.loads(build_coco_json("../media/upload/3/a.jpg"))
    content["images"].append(content["images"][0] | {"id": 1})
    content["images"].append({"id": 2, "file_name": "s3://b/c.jpg", "width": None, "height": None})
    content["categories"].append({"id": 10, "name": "default", "keypoints": ["nose"]})
    content["annotations"].append({"image_id": 1, "category_id": 10, "bbox": [9, 9, 0, 0]})
    write_files(
        tmp_path, {"result.json": json.dumps(content), "images/a.jpg": "", "images/c.jpg": ""}
    )
    assert read_boxes(tmp_path) == [DOG, [], []]
    assert read_training_set(tmp_path).classes.names == ["no", "dog"]


@pytest.mark.parametrize(("more", "is_crowd"), [({}, True), ({"attributes": {}}, False)])
def test_cvat_mask_is_not_crowd(tmp_path, more, is_crowd):
    content = build_coco_json(segmentation={"counts": [10_000, 10_000]}, iscrowd=1, **more)
    ((_, annotation),) = read_training_set(
        write_files(tmp_path, {"coco.json": content, "a.jpg": ""})
    ).examples
    assert annotation.shapes[0].crowd == is_crowd


AXIS_ALIGNED, ROTATED = "1 .25 .5 .75 .5 .75 1 .25 1\n", "1 .5 .5 .75 .75 .5 1 .25 .75\n"


@pytest.mark.parametrize(
    ("rows", "outlines"),
    [(AXIS_ALIGNED + ROTATED, 0), (AXIS_ALIGNED * 2, 2), (ROTATED + "1 .25 .5 .75 .5 .75 1", 2)],
)
def test_oriented_boxes_are_not_polygons(tmp_path, rows, outlines):
    file = write_files(tmp_path, {"pets.yaml": YAML, "a.jpg": "", "a.txt": rows}) / "pets.yaml"
    ((_, annotation),) = read_training_set(file).examples
    assert read_boxes(file) == [DOG * 2]
    assert sum(len(shape.polygons) for shape in annotation.shapes) == outlines


def write_yolo_images(directory, *stems):
    for stem in stems:
        write_files(directory, {f"images/{stem}.jpg": "", f"labels/{stem}.txt": YOLO_LINE})


def list_labelled_stems(source):
    training_set = read_training_set(source)
    assert read_boxes(source) == [DOG] * len(training_set.examples) and not training_set.failed
    return sorted(path.stem for path, _ in training_set.examples)


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ("train: images/day\nval: images/night\ntest: # none", "ab"),
        ("train: [images/day, images/dusk, images/day]\nval: images/absent", "abd"),
        ("train: images\nval: images/night\ntest: [images/dusk]", "ab"),
        ("train: images/day\nval: images/day\ntest: images/day/test_1", "a"),
        ("train: /elsewhere/set/images/night", "c"),
        ("path: ../elsewhere\ntrain: images\\night", "c"),
        ("path: images\ntrain: dusk", "d"),
        ("Train: list.txt\nValidation: images/night", "a"),
        ("val: list.txt", "bd"),
    ],
)
def test_training_uses_the_splits_of_data_yaml(tmp_path, splits, expected):
    write_yolo_images(tmp_path, "day/a", "day/test_1/b", "night/c", "dusk/d")
    image_list = "./images/day/a.jpg\r\ndata/images/night/c.jpg\r\n"
    write_files(tmp_path, {"data.yaml": YAML + splits, "list.txt": image_list})
    assert list_labelled_stems(tmp_path) == list(expected)


def test_data_yaml_may_be_outside_its_data_set(tmp_path):
    write_yolo_images(tmp_path / "set", "day/a", "night/b")
    write_files(tmp_path, {"config/pets.yaml": YAML + "path: ../set\ntrain: images/day"})
    assert list_labelled_stems(tmp_path / "config/pets.yaml") == ["a"]


def test_outermost_split_name_takes_precedence(tmp_path):
    write_yolo_images(tmp_path, "train/a", "train/test_1/b", "val/train/c", "test_2/train/d")
    assert list_labelled_stems(write_files(tmp_path, {"data.yaml": YAML})) == list("abd")


@pytest.mark.parametrize("splits", ["", "train: images/train"])
@pytest.mark.parametrize("label_root", ["set", "storage"])
def test_linked_directories_are_followed_without_looping(tmp_path, splits, label_root):
    write_files(tmp_path, {"set/data.yaml": YAML + splits, "storage/images/train/a.jpg": ""})
    write_files(tmp_path, {f"{label_root}/labels/train/a.txt": YOLO_LINE})
    (tmp_path / "set/images").mkdir()
    (tmp_path / "set/images/train").symlink_to(tmp_path / "storage/images/train")
    (tmp_path / "set/images/train/parent").symlink_to(tmp_path / "set")
    (tmp_path / "set/loop").symlink_to("loop")
    assert list_labelled_stems(tmp_path / "set") == ["a"]


def test_empty_label_file_means_no_objects(tmp_path, caplog):
    files = {"data.yaml": YAML, "a.jpg": "", "a.txt": YOLO_LINE, "b.jpg": "", "b.txt": ""}
    assert (read_boxes(write_files(tmp_path, files)), caplog.text) == ([DOG, []], "")


def test_archive_is_rejected(tmp_path):
    with pytest.raises(regio.InvalidError, match="unpack"):
        read_training_set(write_files(tmp_path, {"task.zip": "PK"}) / "task.zip")


def test_label_file_without_photo_is_reported(tmp_path):
    files = {
        "data.yaml": YAML,
        "images/a.jpg": "",
        "labels/a.txt": YOLO_LINE,
        "labels/b.txt": YOLO_LINE,
    }
    failed = read_training_set(write_files(tmp_path, files | {"train.txt": "images/a.jpg"})).failed
    assert [failure.path for failure in failed] == [str(tmp_path / "labels/b.txt")]


@given(st.integers(0, 1000), st.floats(0, 1))
def test_rle_decoding_matches_pycocotools(seed, density):
    mask = (np.random.default_rng(seed).random((8, 4)) < density).repeat(8, 0).repeat(32, 1)
    raster = rasterise_shapes(
        [AnnotatedShape(1, (0, 0, 1, 1), run_lengths=decode_rle(encode_rle(mask)["counts"]))],
        128,
        64,
        fill_value=0,
    )
    assert (raster[:: RASTER_SIZE // 64, :: RASTER_SIZE // 128] == mask).all()


def test_smaller_shape_is_rasterised_last():
    triangle, full_box = (
        AnnotatedShape(1, (0, 0, 1, 1), [[0, 0, 1, 0, 0, 1]]),
        AnnotatedShape(2, (0, 0, 1, 1)),
    )
    for shapes in ([triangle, full_box], [full_box, triangle]):
        assert rasterise_shapes(shapes, 0, 0, fill_value=0)[[9, -9], [9, -9]].tolist() == [1, 2]


def write_scenes(directory, outline):
    """Write 12 scenes as a COCO dataset, with RLE masks if `outline` and otherwise only boxes."""
    files, images, annotations = {}, [], []
    for index in range(12):
        pixels, mask = render_scene(list(SCENES)[index % 3], 1000 + index)
        files[f"images/{index}.png"] = encode_image(pixels)
        images.append({"id": index, "file_name": f"{index}.png", "width": 128, "height": 96})
        for class_index in np.unique(mask).tolist():
            encoded = encode_rle(mask == class_index)
            shape = {
                "bbox": coco_masks.toBbox(encoded).tolist(),
                "segmentation": outline and encoded,
            }
            annotations.append({"image_id": index, "category_id": class_index} | shape)
    images.append({"id": 99, "file_name": "lost.png", "width": 128, "height": 96})
    categories = [{"id": class_index, "name": name} for class_index, name in enumerate(CLASSES)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return write_files(directory, files | {"coco.json": json.dumps(content)})


@pytest.mark.parametrize("outline", [True, False])
def test_shapes_train_the_regions_of_a_classic_collection(photos, tmp_path, outline):
    report = photos.train(write_scenes(tmp_path, outline))
    assert (report.images, report.trained) == (12, CLASSES)
    assert [failure.path for failure in report.failed] == [str(tmp_path / "lost.png")]
    labels = {
        name for r in photos.annotate(generate_photo("street", 5)).regions for name in r.labels[:1]
    }
    assert labels == set(SCENES["street"])


def test_labels_with_transposed_size_are_rejected(photos, tmp_path):
    write_files(
        tmp_path, {"coco.json": build_coco_json("a.png"), "a.png": generate_photo("odd", 1)}
    )
    with pytest.raises(regio.InvalidError, match="200x100, and the upright photo is 128x96"):
        photos.train(tmp_path)


@pytest.mark.parametrize("outline", [True, False])
def test_label_studio_sizes_ignore_exif_orientation(photos, tmp_path, outline):
    content = json.loads((write_scenes(tmp_path, False) / "coco.json").read_text())
    (exif := Image.Exif())[Base.Orientation] = 6
    for image in content["images"][:-1]:
        file = tmp_path / "images" / image["file_name"]
        file.write_bytes(encode_image(np.rot90(np.asarray(Image.open(file))), exif=exif))
        image.update(width=96, height=128)
    for annotation in content["annotations"] if outline else ():
        x, y, width, height = annotation["bbox"] * np.tile([96 / 128, 128 / 96], 2)
        corners = [x, y, x + width, y, x + width, y + height, x, y + height]
        annotation.update(bbox=[x, y, width, height], segmentation=[corners])
    write_files(tmp_path, {"result.json": json.dumps(content)})
    assert photos.train(tmp_path / "result.json").images == 12

    pixels, expected = render_scene("street", 5)
    for region in photos.annotate(encode_image(pixels)).regions:
        assert region.labels[:1] == [CLASSES[np.bincount(expected[region.mask]).argmax()]]


def test_photo_with_mismatched_size_is_skipped_and_reported(photos, tmp_path):
    write_files(
        write_scenes(tmp_path, False),
        {"images/0.png": encode_image(np.rot90(render_scene("odd", 1)[0]))},
    )
    report = photos.train(tmp_path)
    failed = {failure.path for failure in report.failed}
    assert (report.images, failed) == (
        11,
        {str(tmp_path / name) for name in ("images/0.png", "lost.png")},
    )


def test_an_export_of_regions_trains_another_collection(trained_collection, client, tmp_path):
    trained_collection.export(tmp_path / "regions.json")
    other = client.collection(f"{trained_collection.name}-2", create=True, profile="classic")
    report = other.train(tmp_path / "regions.json")
    assert (report.images, report.trained, report.failed) == (18, CLASSES, [])


@pytest.fixture
def learned_collection(create_database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    data, models = (
        tmp_path_factory.mktemp("in"),
        {"model": siglip_checkpoint, "detector": detector_checkpoint},
    )
    with run_in_process_server(
        data, create_database(), **{name: str(path) for name, path in models.items()}
    ) as client:
        yield client.collection("boxes-in", create=True, classes=["sky", "part 7"])


def test_export_edit_and_train(learned_collection, tmp_path):
    learned_collection.index(
        write_files(tmp_path / "shots", {f"{n}.png": generate_photo("street", n) for n in range(4)})
    )
    learned_collection.look_closer()
    expected_boxes = [
        [(o.label, o.box) for o in annotation.objects]
        for annotation in learned_collection.annotations()
    ]
    for output_path in (tmp_path / "boxes.json", tmp_path / "yolo"):
        learned_collection.export(output_path, objects=True)
        assert read_training_set(output_path).classes.names == ["sky", "part 7"]
        for actual, expected in zip(read_boxes(output_path), expected_boxes, strict=True):
            assert actual == [(name, pytest.approx(box, abs=2e-3)) for name, box in expected] != []

    # Edit the labels: keep only boxes near the top of each photo, under a new class name.
    (tmp_path / "yolo/data.yaml").write_text("names: [part 8, unseen]")
    for file in (tmp_path / "yolo/labels/train").iterdir():
        rows = [line.split()[1:] for line in file.read_text().splitlines()]
        file.write_text("".join(f"0 {' '.join(row)}\n" for row in rows if float(row[1]) < 0.3))
    learned_collection.classes.remove("sky")
    learned_collection.classes.remove("part 7")
    report = learned_collection.train(tmp_path / "yolo")
    assert (report.trained, report.untrained) == (["part 8"], ["unseen"])
    assert [class_info.trained for class_info in learned_collection.classes] == [True, False]

    learned_collection.classes.remove("unseen")
    learned_collection.upload({"new": generate_photo("street", 9)})
    learned_collection.look_closer()
    objects = learned_collection.annotate(learned_collection.image("new").id).objects
    assert objects and all((detection.box[1] + detection.box[3]) / 2 < 0.4 for detection in objects)


def test_detector_change_invalidates_box_trained_models(
    create_database, siglip_checkpoint, detector_checkpoint, tmp_path
):
    database, models = (
        create_database(),
        {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)},
    )
    with run_in_process_server(tmp_path / "data", database, **models) as client:
        source_collection = client.collection("drawn", create=True, classes=["sky"])
        source_collection.upload({"drawn on": generate_photo("street", 1)})
        source_collection.look_closer()
        source_collection.export(tmp_path / "yolo", objects=True)
        photos = client.collection("with no objects yet", create=True, classes=["sky"])
        assert photos.train(tmp_path / "yolo").trained == ["sky"]
        with psycopg.connect(database) as connection:
            connection.execute("UPDATE regio_store.collections SET detector = detector || 'other'")
        with pytest.raises(regio.StateError, match="trained classes"):
            photos.reanalyse()
        photos.reanalyse(force=True)
        assert [class_info.trained for class_info in photos.classes] == [False]
