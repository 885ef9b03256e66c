"""Collections, classes, training and corrections, through the client."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import regio
from regio.classes import Class
from regio_api.v1.classes_pb2 import EditClassesRequest
from regio_indexer.profiles.classic import build_classic_profile
from regio_server.background.relabelling import relabel_stale_images
from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError
from regio_server.transport.handlers.classes import edit_classes
from tests.synthetic_photos import (
    CLASSES,
    PHOTO_SHAPE,
    PHOTOS_PER_SCENE,
    encode_image,
    generate_photo,
    list_scene_names,
    read_labels,
    render_scene,
)


def find_region_ids(collection, key, label):
    image = collection.image(key)
    regions = [r for r in collection.annotate(image.id).regions if r.labels == [label]]
    return image.id, [region.id for region in regions]


def correct_regions(collection, key, old, new, **options):
    image_id, regions = find_region_ids(collection, key, old)
    return [collection.correct(image_id, region, new, **options) for region in regions]


def test_collection_creation_is_idempotent_and_deletion_cascades(client, trained_collection, sql):
    assert client.collection(trained_collection.name, create=True).profile == "classic"
    with pytest.raises(regio.InvalidError, match="has the profile 'classic'"):
        client.collection(trained_collection.name, create=True, profile="learned")
    trained_collection.rules.set("sky", "bus", 0.5)
    ids = [image.id for image in trained_collection.images()]
    correct_regions(trained_collection, "album/odd/0.png", "snow", "sand", teach=True)
    client.delete_collection(trained_collection.name)
    with pytest.raises(regio.NotFoundError, match="no collection"):
        client.collection(trained_collection.name)
    preview_count_query = "SELECT count(*) FROM regio_store.previews WHERE image_id = ANY(%s)"
    assert sql.execute(preview_count_query, [ids]).fetchone() == (0,)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "a/b"}, "no collection name"),
        ({"name": "x", "classes": ["Dog", "dog "]}, "twice"),
        ({"name": "x", "classes": ["dog", " "]}, "no class name"),
        ({"name": "x", "profile": "modern"}, "no profile"),
    ],
)
def test_invalid_collection_settings_are_rejected(client, settings, message):
    with pytest.raises(regio.InvalidError, match=message):
        client.collection(create=True, **{"profile": "classic"} | settings)
    assert "x" not in [collection.name for collection in client.collections()]


def test_annotating_a_file_gives_a_partition_and_stores_nothing(trained_collection):
    pixels, truth = render_scene("safari", 999)
    annotation = trained_collection.annotate(
        encode_image(np.kron(pixels, np.ones((7, 7, 1), np.uint8)))
    )
    masks = np.array([region.mask for region in annotation.regions])
    assert masks.shape[1:] == (7 * PHOTO_SHAPE[0], 7 * PHOTO_SHAPE[1])
    assert (masks.sum(axis=0) == 1).all()
    assert sum(annotation.acpv.values()) == pytest.approx(1)
    assert trained_collection.status().images == 3 * PHOTOS_PER_SCENE

    annotation = trained_collection.annotate(encode_image(pixels))
    predicted = sum(region.mask * CLASSES.index(region.labels[0]) for region in annotation.regions)
    assert (predicted == truth).mean() > 0.9


def test_training_after_indexing_relabels_from_the_database_alone(
    client, trained_collection, training_directory, album_directory, tmp_path
):
    late = client.collection(f"{trained_collection.name}-late", create=True, profile="classic")
    late.index(shutil.copytree(album_directory, tmp_path / "album"))
    shutil.rmtree(tmp_path / "album")
    late.train(training_directory)
    late.rules.edit(remove=[(rule.class_a, rule.class_b) for rule in late.rules])
    assert read_labels(late) == read_labels(trained_collection)


def test_training_from_class_directories(photos, album_directory):
    report = photos.train(album_directory)
    assert report.trained == ["odd", "safari", "street"]
    photos.index(album_directory)
    assert list_scene_names(photos.search("street", limit=4)) == ["street"] * 4


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.full(PHOTO_SHAPE, 9, np.uint8), "value 9"),
        (np.zeros((50, 50), np.uint8), "50x50"),
        (np.zeros((*PHOTO_SHAPE, 3), np.uint8), "RGB"),
    ],
)
def test_invalid_mask_is_reported_and_aborts_training(
    photos, training_directory, tmp_path, mask, message
):
    directory = shutil.copytree(training_directory, tmp_path / "set")
    Image.fromarray(mask).save(directory / "masks" / "1003.png")
    with pytest.raises(regio.InvalidError, match=f"1003.png.*{message}"):
        photos.train(directory)
    assert list(photos.classes) == []


def test_training_skips_corrupt_photo_and_reads_crlf_class_list(
    photos, training_directory, tmp_path
):
    directory = shutil.copytree(training_directory, tmp_path / "set")
    (directory / "images" / "1003.png").write_bytes(b"broken")
    (directory / "masks" / "1004.png").unlink()
    (directory / "classes.txt").write_text(" \r\n".join([*CLASSES, "unseen", "", ""]), "utf-8-sig")
    report = photos.train(directory)
    assert (report.images, report.trained, report.untrained) == (28, CLASSES, ["unseen"])
    assert sorted(failure.path[-8:] for failure in report.failed) == ["1003.png", "1004.png"]


def test_rename_and_merge_preserve_rules_and_corrections(trained_collection):
    trained_collection.rules.set("snow", "bus", 0.5)
    correct_regions(trained_collection, "album/street/0.png", "grass", "snow")
    with pytest.raises(regio.StateError, match="1 manual rules"):
        trained_collection.classes.remove("snow")

    trained_collection.classes.rename("snow", "ice")
    assert (
        list_scene_names(trained_collection.search("ice", folder="album/odd"))
        == ["odd"] * PHOTOS_PER_SCENE
    )
    trained_collection.classes.merge("ice", "sand")
    assert [(r.class_a, r.class_b, r.origin) for r in trained_collection.rules] == [
        ("sand", "bus", "manual")
    ]
    assert {correction.label for correction in trained_collection.corrections()} == {"sand"}
    assert next(c for c in trained_collection.classes if c.name == "sand").synonyms == ["ice"]

    trained_collection.classes.remove("sand", force=True)
    assert (list(trained_collection.rules), trained_collection.corrections()) == ([], [])
    assert "sand" not in str(read_labels(trained_collection))


def test_unset_removes_synonyms_and_parent(photos):
    photos.classes.add("kayak", synonyms=["canoe", "raft"], parent="boat")
    photos.classes.unset("kayak", synonyms=["Raft"])
    assert list(photos.classes) == [Class("kayak", ["canoe"], "boat", False)]
    photos.classes.unset("kayak", parent=True)
    assert list(photos.classes) == [Class("kayak", ["canoe"], None, False)]
    with pytest.raises(regio.NotFoundError, match="no synonym 'raft'"):
        photos.classes.unset("kayak", synonyms=["raft"])
    with pytest.raises(regio.InvalidError, match="name what"):
        photos.classes.unset("kayak")


def test_a_synonym_belongs_to_one_class_and_may_name_it_as_a_parent(app, photos):
    photos.classes.add("dog", synonyms=["hound"])
    photos.classes.add("beagle", parent="hound")
    vocabulary = RequestContext(app, "test").load_collection(photos.name).vocabulary
    assert (
        vocabulary.collect_subtree_ids("dog")
        == vocabulary.collect_subtree_ids("hound")
        == set(vocabulary.name_by_id)
    )
    with pytest.raises(regio.InvalidError, match="synonym of both 'dog' and 'wolf'"):
        photos.classes.add("wolf", synonyms=["Hound"])


def test_no_edit_makes_a_class_its_own_ancestor(photos):
    for name, parent in (("dog", "mammal"), ("mammal", "animal"), ("animal", "life")):
        photos.classes.add(name, parent=parent)
    before = list(photos.classes)
    for edit in (
        lambda: photos.classes.add("dog", parent="Dog"),
        lambda: photos.classes.add("animal", parent="dog"),
        lambda: photos.classes.rename("dog", "life"),
        lambda: photos.classes.merge("animal", "dog"),
    ):
        with pytest.raises(regio.InvalidError, match="lies under it"):
            edit()
    assert list(photos.classes) == before


def test_class_replacing_its_parent_inherits_grandparent(photos):
    photos.classes.add("dog", parent="canine")
    photos.classes.add("canine", parent="animal")
    photos.classes.merge("canine", "dog")
    assert list(photos.classes) == [Class("dog", ["canine"], "animal", False)]
    photos.classes.rename("dog", "animal")
    assert list(photos.classes) == [Class("animal", ["canine"], None, False)]


def test_additions_in_one_request_apply_sequentially(app, photos):
    def add_classes(*classes):
        edits = [{"add": definition} for definition in classes]
        edit_classes(
            RequestContext(app, "test"), EditClassesRequest(collection=photos.name, edits=edits)
        )

    add_classes({"name": "dog", "synonyms": ["hound"], "parent": "pet"}, {"name": "Dog"})
    add_classes({"name": "dog", "synonyms": ["pup"]}, {"name": "dog", "synonyms": ["cur"]})
    with pytest.raises(InvalidArgumentError, match="lies under it"):
        add_classes({"name": "a", "parent": "b"}, {"name": "b", "parent": "a"})
    assert list(photos.classes) == [Class("dog", ["hound", "pup", "cur"], "pet", False)]


def test_relabelling_deleted_collection_ignores_recreated_one(app, client, photos):
    for name in ("dog", "cat"):
        photos.classes.add(name)
    context = RequestContext(app, "test")
    deleted = context.load_collection(photos.name).row
    client.delete_collection(photos.name)
    client.collection(photos.name, create=True, profile="classic")
    relabel_stale_images(context, deleted, threading.Event())
    recreated = context.load_collection(photos.name).row
    assert recreated.labelled_revision == recreated.revision < deleted.revision


def test_correction_applies_immediately_and_survives_rules_and_training(
    trained_collection, training_directory
):
    def search_keys(text):
        return [hit.key for hit in trained_collection.search(text)]

    key, before = "album/safari/0.png", read_labels(trained_collection)
    correction_ids = correct_regions(trained_collection, key, "elephant", "bus")
    assert (key in search_keys("elephant"), search_keys("bus")[0]) == (False, key)
    assert key not in [hit.key for hit in trained_collection.search(where="elephant below sky")]

    trained_collection.rules.set("bus", "sky", 0)
    trained_collection.train(training_directory)
    assert ["bus"] in read_labels(trained_collection)[key]

    trained_collection.rules.remove("bus", "sky")
    for correction in correction_ids:
        trained_collection.remove_correction(correction)
    assert read_labels(trained_collection) == before


def test_a_correction_survives_a_metadata_edit_and_is_orphaned_by_new_pixels(trained_collection):
    pixels, png_info = render_scene("safari", 50)[0], PngInfo()
    trained_collection.upload({"mine": encode_image(pixels)})
    correct_regions(trained_collection, "mine", "elephant", "bus")
    png_info.add_text("Keywords", "holiday")
    assert trained_collection.upload({"mine": encode_image(pixels, pnginfo=png_info)}).replaced == 1
    assert ["bus"] in read_labels(trained_collection)["mine"]

    trained_collection.upload({"mine": generate_photo("safari", 51)})
    assert ["bus"] not in read_labels(trained_collection)["mine"]
    assert all(correction.orphaned for correction in trained_collection.corrections())
    assert trained_collection.status().orphaned_corrections > 0


def test_teaching_relabels_similar_regions(trained_collection):
    trained_collection.classes.add("tram")
    correct_regions(trained_collection, "album/street/0.png", "bus", "tram", teach=True)
    relabelled_keys = [
        key for key, regions in read_labels(trained_collection).items() if ["tram"] in regions
    ]
    assert len(relabelled_keys) > 1
    assert all("street" in key for key in relabelled_keys)


def test_version_mismatch_requires_reanalysis_that_keeps_corrections(trained_collection, sql):
    trained_collection.classes.add("tram")
    correct_regions(trained_collection, "album/street/0.png", "bus", "tram", teach=True)
    ids = [image.id for image in trained_collection.images()]
    downgrade_statement = "UPDATE regio_store.collections SET version = 'classic:0' WHERE name = %s"
    sql.execute(downgrade_statement, [trained_collection.name])
    with pytest.raises(regio.StateError, match="regio reanalyse"):
        trained_collection.search(like=ids[0])
    with pytest.raises(regio.StateError, match="trained classes"):
        trained_collection.reanalyse()

    trained_collection.reanalyse(force=True)
    assert trained_collection.status().version == build_classic_profile().version
    assert [image.id for image in trained_collection.images()] == ids
    assert trained_collection.search("tram")[0].key == "album/street/0.png"
