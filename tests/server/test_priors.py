"""Reading and editing a class's prior, with the tiny models."""

import secrets

import psycopg
import pytest

import regio
from tests.servers import run_in_process_server
from tests.synthetic_photos import generate_photo

UPDATE_PRIOR = "UPDATE regio.classes SET prior = %s WHERE collection = %s AND name = 'sky'"
HIGH_PRIOR, LOW_PRIOR = 1 - 1e-9, 1e-15


@pytest.fixture(scope="module")
def tiny_client(create_database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(
        tmp_path_factory.mktemp("priors"), create_database(), **models
    ) as client:
        yield client


@pytest.fixture
def collection(tiny_client):
    photos = tiny_client.collection(secrets.token_hex(4), create=True, classes=["sky", "hay"])
    photos.upload({str(seed): generate_photo("street", seed) for seed in range(3)})
    return photos


def get_priors(collection):
    return {entry.name: entry.prior for entry in collection.classes}


def test_every_class_has_an_estimated_prior(collection):
    assert get_priors(collection) == {"sky": 0.3, "hay": 0.002}
    collection.classes.add("coracle")
    assert 0 < get_priors(collection)["coracle"] < 0.5
    collection.classes.add("coracle", looks_for="boat")
    assert get_priors(collection)["coracle"] == 0.02


def test_prior_edit_matches_its_dry_run(collection):
    collection.classes.add("sky", prior=HIGH_PRIOR)
    assert collection.search("sky").matches == 3
    assert collection.classes.add("sky", prior=LOW_PRIOR, dry_run=True).lost == 3
    assert get_priors(collection)["sky"] == HIGH_PRIOR
    collection.classes.add("sky", prior=LOW_PRIOR)
    assert collection.search("sky").matches == len(list(collection.images(labels="sky"))) == 0

    collection.classes.add("sky", synonyms="heavens")
    collection.classes.rename("sky", "firmament")
    assert get_priors(collection)["firmament"] == LOW_PRIOR
    collection.classes.unset("firmament", prior=True)
    assert get_priors(collection)["firmament"] >= 0.3


def test_a_curator_edits_the_prior_in_sql(tiny_client, collection):
    with psycopg.connect(tiny_client.database_url("curator"), autocommit=True) as curator:
        for prior, match_count in (HIGH_PRIOR, 3), (LOW_PRIOR, 0):
            curator.execute(UPDATE_PRIOR, [prior, collection.name])
            collection.wait()
            assert collection.search("sky").matches == match_count
        curator.execute(UPDATE_PRIOR, [None, collection.name])
        query = "SELECT prior FROM regio.classes WHERE collection = %s ORDER BY name"
        assert curator.execute(query, [collection.name]).fetchall() == [(0.002,), (0.3,)]


@pytest.mark.parametrize("prior", [0, 1, -0.1, 20, float("nan")])
def test_a_prior_out_of_range_is_refused(collection, prior):
    with pytest.raises(regio.InvalidError, match="above 0 and below 1"):
        collection.classes.add("sky", prior=prior)


def test_classic_has_no_priors(photos):
    photos.classes.add("sky")
    assert get_priors(photos) == {"sky": None}
    with pytest.raises(regio.InvalidError, match="no prior"):
        photos.classes.add("sky", prior=0.1)
