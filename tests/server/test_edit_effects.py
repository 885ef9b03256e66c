"""Reported effects of edits: dry runs, renaming, `looks_for` and teaching."""

import psycopg
import pytest

import regio
from tests.servers import run_in_process_server
from tests.synthetic_photos import PHOTOS_PER_SCENE, encode_image, render_scene


def snapshot_labels(collection):
    """Return (region labels, object labels, matched classes) by image id."""
    return {
        annotation.image.id: (
            [region.labels for region in annotation.regions],
            [(detection.id, detection.label) for detection in annotation.objects],
            {match.label for match in annotation.contents},
        )
        for annotation in collection.annotations(masks=False)
    }


def get_prompt_terms(collection, name):
    return next(entry.looks_for for entry in collection.classes if entry.name == name)


def find_largest_region(collection, key, label):
    image = collection.image(key)
    regions = [r for r in collection.annotate(image.id).regions if r.labels == [label]]
    return image.id, max(regions, key=lambda region: region.area).id


@pytest.mark.parametrize(
    "edit",
    [
        lambda photos, **options: photos.rules.set("snow", "elephant", 0, **options),
        lambda photos, **options: photos.classes.remove("bus", **options),
        lambda photos, **options: photos.classes.merge("snow", "sand", **options),
    ],
    ids=["rule", "remove", "merge"],
)
def test_dry_run_reports_actual_changes(trained_collection, edit):
    before, effect = snapshot_labels(trained_collection), edit(trained_collection, dry_run=True)
    assert snapshot_labels(trained_collection) == before
    edit(trained_collection)
    after = snapshot_labels(trained_collection)
    gains = {
        (image_id, label)
        for image_id in before
        for label in after[image_id][2] - before[image_id][2]
    }
    losses = {
        (image_id, label)
        for image_id in before
        for label in before[image_id][2] - after[image_id][2]
    }
    assert (
        effect.photos
        == sum(before[image_id] != after[image_id] for image_id in before)
        >= PHOTOS_PER_SCENE
    )
    assert (effect.gained, effect.lost) == (len(gains), len(losses))
    for examples, expected in (effect.gains, gains), (effect.losses, losses):
        assert len(examples) == min(len(expected), 12)
        assert {(change.image_id, change.label) for change in examples} <= expected
        assert all(
            trained_collection.image(change.image_id).key == change.key for change in examples
        )


def test_looks_for_tracks_class_edits(photos):
    photos.classes.add("cat", synonyms=["kitten"])
    assert get_prompt_terms(photos, "cat") == ["cat", "kitten"]
    photos.classes.rename("cat", "Minka")
    assert get_prompt_terms(photos, "Minka") == ["cat", "kitten"]
    photos.classes.add("Minka", synonyms=["puss"])
    photos.classes.unset("Minka", synonyms=["kitten"])
    assert get_prompt_terms(photos, "Minka") == ["cat", "puss"]
    photos.classes.add("Tom", looks_for=["tomcat", "Cat"])
    photos.classes.merge("Tom", "Minka")
    assert [word.lower() for word in get_prompt_terms(photos, "Minka")] == ["cat", "puss", "tomcat"]
    photos.classes.add("Minka", looks_for="tabby")
    assert get_prompt_terms(photos, "Minka") == ["tabby"]
    with pytest.raises(regio.InvalidError, match="up to 30 words"):
        photos.classes.add("Minka", looks_for=[f"word {index}" for index in range(31)])


def test_curator_edits_looks_for_in_sql(client, photos):
    photos.classes.add("Minka")
    update = "UPDATE regio.classes SET looks_for = %s::text[] WHERE collection = %s"
    with psycopg.connect(client.database_url("curator"), autocommit=True) as curator:
        curator.execute(update, [["cat"], photos.name])
        assert get_prompt_terms(photos, "Minka") == ["cat"]
        for invalid_terms in [], [" "], [None], ["x" * 101]:
            with pytest.raises(psycopg.errors.CheckViolation, match="1 to 30 words"):
                curator.execute(update, [invalid_terms, photos.name])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            curator.execute("UPDATE regio.classes SET name = 'x'")
        curator.execute(update, [None, photos.name])
    assert get_prompt_terms(photos, "Minka") == ["Minka"]


def test_teaching_matches_its_dry_run(trained_collection):
    trained_collection.classes.add("tram")
    pixels = render_scene("street", 0)[0]
    pixels[0, 0] += 1
    trained_collection.upload({"much the same": encode_image(pixels)})
    image_id, region = find_largest_region(trained_collection, "album/street/0.png", "bus")
    before, preview = (
        snapshot_labels(trained_collection),
        trained_collection.teach(image_id, region, "tram", dry_run=True),
    )
    assert (
        preview.correction_id,
        trained_collection.corrections(),
        snapshot_labels(trained_collection),
    ) == (
        None,
        [],
        before,
    )
    taught = trained_collection.teach(image_id, region, "tram")
    changed = {
        photo_id
        for photo_id, labels in snapshot_labels(trained_collection).items()
        if labels != before[photo_id]
    } - {image_id}
    assert taught.effect == preview.effect
    assert taught.effect.photos == len(changed) > 0
    assert ("much the same", "tram") in [
        (change.key, change.label) for change in taught.effect.gains
    ]


def test_null_label_teaches_negative_example(trained_collection):
    image_id, region = find_largest_region(trained_collection, "album/street/0.png", "bus")
    before = snapshot_labels(trained_collection)
    first = trained_collection.teach(image_id, region, None).effect
    assert {change.label for change in first.losses} == {"bus"}
    again = trained_collection.teach(image_id, region, None)
    assert again.effect.photos == 0
    trained_collection.remove_correction(again.correction_id)
    assert snapshot_labels(trained_collection) == before


def test_renaming_preserves_probabilities(
    create_database, tmp_path, siglip_checkpoint, album_directory
):
    with run_in_process_server(
        tmp_path / "data", create_database(), model=str(siglip_checkpoint)
    ) as client:
        photos = client.collection(create=True, classes=["sky", "bus"], closer_look=False)
        photos.index(album_directory / "street")

        def list_probabilities():
            regions = [
                region for annotation in photos.annotations() for region in annotation.regions
            ]
            return [
                [candidate.probability for candidate in region.candidates] for region in regions
            ]

        before = list_probabilities()
        assert photos.classes.rename("bus", "Minka", dry_run=True).photos == 0
        photos.classes.rename("bus", "Minka")
        assert list_probabilities() == before
        photos.classes.add("Minka", looks_for=["elephant"])
        assert list_probabilities() != before
