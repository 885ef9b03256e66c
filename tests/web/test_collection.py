import json
import queue
import re
from functools import partial

import grpc
import pytest
from playwright.sync_api import expect

import regio
from regio_api.discovery import ServerSettings
from regio_api.v1.ingest_pb2 import IngestRequest
from regio_api.v1.ingest_pb2_grpc import IngestServiceStub
from regio_server.lifecycle.serve import serve_network
from regio_server.transport.network_config import NetworkConfig
from tests.synthetic_photos import PHOTOS_PER_SCENE, generate_photo
from tests.web.page_driver import WebEndpoint, sort_newest_first
from tests.web.test_http import send_request

LIST_CHART_LINKS = """() => [...document.querySelectorAll(".bars a, .matrix a")]
    .map((link) => [link.href, (link.closest("li")?.lastChild ?? link).textContent])"""


def test_page_shows_progress_of_first_indexing_run(create_driver, create_database, tmp_path):
    settings = ServerSettings(str(tmp_path), database=create_database())
    with (
        serve_network(settings, NetworkConfig("127.0.0.1", 0, 0)) as served,
        regio.connect(served.grpc_address, token=served.token) as client,
        grpc.insecure_channel(served.grpc_address) as channel,
    ):
        driver = create_driver(WebEndpoint(served.page_url, served.token))
        page = driver.page
        page.goto(f"{served.page_url}#token={served.token}")
        expect(page.get_by_role("heading", name="Waiting for a collection")).to_be_visible()
        photos = client.collection(create=True, profile="classic")
        expect(page.get_by_role("heading", name="No photos yet")).to_be_visible()

        stream = queue.Queue()
        stream.put(IngestRequest(start={"collection": "photos", "expected": 3}))
        bearer = [("authorization", f"Bearer {served.token}")]
        results = IngestServiceStub(channel).Ingest(iter(stream.get, None), metadata=bearer)

        def send_file(key, data):
            stream.put(IngestRequest(header={"key": key, "size": len(data)}))
            stream.put(IngestRequest(chunk=data))
            assert next(results).key == key

        send_file("one.png", generate_photo("street", 1))
        expect(page.get_by_role("banner")).to_contain_text("Indexing: 1 of 3")
        driver.assert_results_shown(sort_newest_first(photos.images()))
        driver.find_link("Collection").click()
        expect(page.get_by_role("progressbar")).to_have_attribute("value", "1")
        send_file("broken.png", b"no photo")
        send_file("two.png", generate_photo("odd", 2))
        stream.put(None)
        assert list(results) == []
        failures = page.get_by_role("list", name="Failed files")
        expect(failures).to_contain_text(re.compile(r"broken\.png.*Not an image"))
        runs = page.get_by_role("list", name="Indexing runs")
        expect(runs).to_contain_text(re.compile("finished.*2 of 3 files, 1 failed"))
        page.goto("about:blank")  # stop polling before the server shuts down


def test_chart_counts_match_linked_results(driver, shared_collection):
    page = driver.open_view(shared_collection, "collection")
    bars = page.get_by_role("list", name="Class frequency").get_by_role("listitem")
    expect(bars.first).to_have_text(f"sky{3 * PHOTOS_PER_SCENE}")
    expect(driver.find_link(f"elephant and sand: {PHOTOS_PER_SCENE} photos")).to_be_visible()
    chart_links = page.evaluate(LIST_CHART_LINKS)
    assert len(chart_links) > 10
    for url, count in chart_links:
        page.goto(url)
        expect(page.locator(".tally")).to_have_text(f"{count} photos match")
        expect(driver.tiles).to_have_count(int(count))
    expect(driver.tiles.first.locator(".tag")).to_have_text(driver.url_parameters["label"])


def test_class_cooccurs_with_its_parent(driver, photos, training_directory, album_directory):
    photos.train(training_directory)
    photos.index(album_directory / "street")
    photos.classes.add("vehicle")
    photos.classes.add("bus", parent="vehicle")
    driver.open_view(photos, "collection")
    expect(driver.find_link(f"bus and vehicle: {PHOTOS_PER_SCENE} photos")).to_be_visible()


def test_edits_are_previewed_before_saving(
    driver, photos, training_directory, album_directory, keep_all_rules
):
    photos.train(training_directory)
    photos.index(album_directory / "odd")
    page = driver.open_view(photos, "collection", tab="rules")
    dialog, rows = driver.dialog, page.get_by_role("row")

    first, *others = photos.rules
    driver.find_button(f"Remove {first.class_a} and {first.class_b}").click()
    driver.save_edit()
    expect(rows).to_have_count(1 + len(others))
    driver.find_button("Learn rules").click()
    driver.find_button("Show the effect").click()
    expect(dialog.get_by_role("status")).to_contain_text(f"{len(others)} learned rules would")
    page.keyboard.press("Escape")

    driver.find_button("Add a rule").click()
    dialog.get_by_label("One class").fill("snow")
    dialog.get_by_label("The other").fill("elephant")
    dialog.get_by_label("Consistency").fill("1")
    driver.find_button("Show the effect").click()
    expect(dialog.get_by_role("status")).to_have_text("No label would change.")
    dialog.get_by_label("Consistency").fill("0")
    driver.find_button("Show the effect").click()
    effect = photos.rules.set("snow", "elephant", 0, dry_run=True)
    expected = f"{effect.labels} labels in {effect.photos} photos would change."
    expect(dialog.get_by_role("status")).to_contain_text(expected)
    assert list(photos.rules) == others
    lost = dialog.get_by_role("list", name="Matches lost").locator("small")
    expect(lost).to_have_text([change.key.split("/")[-1] for change in effect.losses])
    assert effect.losses
    driver.find_button("Save").click()
    expect(rows.nth(1)).to_have_text("snow and elephant0.00manual")

    photos.wait()
    driver.open_view(photos, photo=photos.image("odd/0.png").id)
    page.locator("summary:has(s)").first.click()
    explanation = re.compile(r"dropped by its rule with “(snow|elephant)” \(consistency 0\)")
    expect(page.locator("details[open]")).to_contain_text(explanation)

    driver.open_view(photos, "collection", tab="classes")
    driver.find_button("Edit bus").click()
    dialog.get_by_label("Name").fill("coach")
    dialog.get_by_label("Synonyms").fill("omnibus, charabanc")
    dialog.get_by_label("Parent").fill("vehicle")
    driver.save_edit()
    driver.find_button("Merge sand").click()
    dialog.get_by_label("Into").fill("grass")
    driver.save_edit()
    driver.find_button("Remove snow").click()
    driver.find_button("Show the effect").click()
    expect(dialog.get_by_role("status")).to_contain_text("elephant (manual)")
    driver.find_button("Save").click()
    expect(page.locator(".toast")).to_have_text("Removed “snow”.")
    assert [(entry.name, entry.synonyms, entry.parent) for entry in photos.classes] == [
        ("coach", ["omnibus", "charabanc"], "vehicle"),
        ("elephant", [], None),
        ("grass", ["sand"], None),
        ("sky", [], None),
    ]
    page.get_by_label("Find classes").fill("vehicle")
    expect(rows).to_have_text([re.compile("^Class"), re.compile("^coach")])


def test_class_form_removes_cleared_values(driver, photos):
    photos.classes.add("bus", synonyms=["coach", "tram"], parent="vehicle")
    dialog = driver.open_view(photos, "collection", tab="classes").get_by_role("dialog")
    driver.find_button("Edit bus").click()
    expect(dialog.get_by_label("Synonyms")).to_have_value("coach, tram")
    dialog.get_by_label("Parent").fill("")
    dialog.get_by_label("Synonyms").fill("coach, omnibus")
    driver.save_edit()
    (bus,) = photos.classes
    assert (bus.synonyms, bus.parent) == (["coach", "omnibus"], None)


def test_add_rejects_existing_class_or_rule(driver, photos):
    photos.classes.add("bus", parent="vehicle")
    photos.classes.add("car", synonyms=["auto"])
    photos.rules.set("bus", "car", 0.5)
    driver.open_view(photos, "collection", tab="classes")
    dialog = driver.dialog
    driver.find_button("Add a class").click()
    dialog.get_by_label("Name").fill(" BUS")
    dialog.get_by_label("Name").press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("already a class “bus”")
    driver.open_view(photos, "collection", tab="rules")
    driver.find_button("Add a rule").click()
    dialog.get_by_label("One class").fill("auto")
    dialog.get_by_label("The other").fill("bus")
    driver.find_button("Show the effect").click()
    expect(dialog.get_by_role("alert")).to_contain_text("already a manual rule for bus and car")
    expect(driver.find_button("Save")).to_have_count(0)


def test_save_requires_current_preview_and_cannot_be_cancelled(driver, photos):
    photos.classes.add("bus")
    page, dialog = driver.open_view(photos, "collection", tab="classes"), driver.dialog
    driver.find_button("Edit bus").click()
    dialog.get_by_label("Synonyms").fill("omnibus")
    driver.find_button("Show the effect").click()
    expect(driver.find_button("Save")).to_be_visible()
    photos.classes.rename("bus", "coach")
    driver.find_button("Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("renamed or removed meanwhile")
    driver.find_button("Cancel").click()

    driver.find_button("Remove coach").click()
    driver.find_button("Show the effect").click()
    expect(dialog).to_contain_text("0 rules would go")
    photos.classes.add("tram")
    photos.rules.set("coach", "tram", 0)
    driver.find_button("Save").click()
    expect(dialog).to_contain_text(re.compile(r"nothing is saved yet.*tram \(manual\)"))
    assert [entry.name for entry in photos.classes] == ["coach", "tram"]

    resume_request = driver.pause_request("**/EditClasses")
    driver.find_button("Save").click()
    expect(driver.find_button("Cancel")).to_be_disabled()
    page.keyboard.press("Escape")
    expect(dialog).to_contain_text("Saving…")
    resume_request()
    expect(page.locator(".toast")).to_have_text("Removed “coach”.")


def test_save_does_not_overwrite_concurrent_edit(driver, photos):
    for name in ("bus", "car"):
        photos.classes.add(name)
    photos.rules.set("bus", "car", 0.5)
    driver.allow_errors("status of 409")
    for tab, edited, method, other_edit, message in (
        ("rules", "bus and car", "EditRules", partial(photos.rules.set, "bus", "car", 0), "edited"),
        (
            "classes",
            "bus",
            "EditClasses",
            partial(photos.classes.remove, "bus", force=True),
            "removed",
        ),
    ):
        page = driver.open_view(photos, "collection", tab=tab)
        driver.find_button(f"Edit {edited}").click()
        driver.find_button("Show the effect").click()
        expect(driver.find_button("Save")).to_be_visible()
        resume_request = driver.pause_request(f"**/{method}")
        with page.expect_request(f"**/{method}"):
            driver.find_button("Save").click()
        other_edit()
        expected = list(photos.classes), list(photos.rules)
        resume_request()
        expect(driver.dialog.get_by_role("alert")).to_contain_text(f"{message} meanwhile")
        assert (list(photos.classes), list(photos.rules)) == expected


@pytest.mark.parametrize(
    ("method", "edit"),
    [
        ("ClassService/EditClasses", {"edits": [{"add": {"name": "tram"}}]}),
        ("RuleService/EditRules", {"set": [{"classA": "bus", "classB": "car", "consistency": 0}]}),
        ("RuleService/LearnRules", {}),
    ],
)
def test_edit_with_stale_revision_is_rejected(site, photos, method, edit):
    def call_method(method, **request):
        body = json.dumps({"collection": photos.name, **request})
        return send_request(
            site, f"/api/regio_api.v1.{method}", body, content_type="application/json"
        )

    def get_revision():
        return json.loads(call_method("CollectionService/GetStatus").data)["collection"]["revision"]

    photos.classes.add("bus")
    old_revision = get_revision()
    photos.classes.add("car")
    current_revision = get_revision()
    assert call_method(method, ifRevision=old_revision, **edit).status == 409
    assert get_revision() == current_revision
    assert call_method(method, ifRevision=current_revision, **edit).status == 200


def test_detection_stage_progress_and_failure_are_shown(driver, shared_collection):
    stage_status = {"waiting": 6, "running": True, "secondsLeft": 240.5, "failure": ""}

    def mock_stage_status(route):  # a real stage's progress changes too fast to assert on
        status = route.fetch(post_data={"collection": shared_collection.name}).json()
        route.fulfill(json=status | {"closerLook": stage_status})

    driver.page.route("**/GetStatus", mock_stage_status)
    page = driver.open_view(shared_collection)
    progress_link = page.get_by_role("banner").get_by_role("link", name="objects")
    expect(progress_link).to_have_text(
        f"Looking for objects: 12 of {3 * PHOTOS_PER_SCENE} photos, about 4 minutes left"
    )
    stage_status["failure"] = "the detector could not be fetched"
    progress_link.click()
    card = page.get_by_role("region", name="Closer look")
    expect(card.get_by_role("progressbar")).to_have_attribute("value", "12")
    expect(card.get_by_role("alert")).to_have_text("The detector could not be fetched.")
    expect(progress_link).to_contain_text("held up")
