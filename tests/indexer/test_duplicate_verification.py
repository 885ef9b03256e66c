import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from skimage import data as samples

from regio_indexer.analysis import PREVIEW_JPEG_QUALITY
from regio_indexer.decode import decode_photo
from regio_indexer.duplicates.keypoints import detect_keypoints
from regio_indexer.duplicates.verification import DuplicateCandidate, compare_pair
from tests.documents import draw_invoice, draw_payment, simulate_scan

CAT, COFFEE = Image.fromarray(samples.chelsea()), Image.fromarray(samples.coffee())
PERSON = Image.fromarray(samples.astronaut())


def jpeg(image, quality=75, **options):
    image.save(file := io.BytesIO(), "JPEG", quality=quality, **options)
    return file.getvalue()


def captioned(image):
    draw = ImageDraw.Draw(image := image.copy())
    draw.rectangle((0, 20, image.width, 70), "black")
    draw.text((10, 25), "Proof 2041, do not print", "white", ImageFont.load_default(32))
    return image


def paste_face(image, x):
    (image := image.copy()).paste(PERSON.crop((150, 40, 300, 220)), (x, 150))
    return image


ALTERATIONS = {
    "resized": lambda image: image.reduce(3),
    "cropped": lambda image: image.crop((60, 30, image.width - 30, image.height - 50)),
    "retouched": lambda image: ImageEnhance.Contrast(image).enhance(1.4).convert("L"),
    "captioned": captioned,
    "framed": lambda image: ImageOps.expand(image, 20, "white"),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
}


def compare_previews(first, second):
    """Return `compare_pair` in both argument orders, on previews of the stored size."""
    files = jpeg(first), jpeg(second, 50)
    previews = (
        jpeg(Image.fromarray(decode_photo(file).pixels), PREVIEW_JPEG_QUALITY) for file in files
    )
    a, b = (DuplicateCandidate(preview, detect_keypoints(preview)) for preview in previews)
    return compare_pair(a, b), compare_pair(b, a)


def are_copies(first, second):
    forward, backward = (bool(r and r.is_copy) for r in compare_previews(first, second))
    assert forward == backward
    return forward


@pytest.mark.parametrize("how", ALTERATIONS)
def test_an_altered_photo_is_a_copy(how):
    assert are_copies(CAT, ALTERATIONS[how](CAT))
    assert not are_copies(COFFEE, ALTERATIONS[how](CAT))


def test_different_photos_with_same_caption_are_not_copies():
    assert not are_copies(captioned(CAT), captioned(COFFEE.resize(CAT.size)))


def test_separate_shots_of_one_scene_are_not_copies():
    left, right, _ = samples.stereo_motorcycle()
    assert not are_copies(Image.fromarray(left), Image.fromarray(right))
    panned = COFFEE.crop((0, 0, 560, 400)), COFFEE.crop((30, 0, 590, 400))
    assert not are_copies(*panned)
    assert not are_copies(paste_face(COFFEE, 20), paste_face(COFFEE, 400))


@pytest.mark.parametrize("total", ["742.91", "185.20", ""])
def test_invoices_with_different_totals_are_not_copies(total):
    assert not are_copies(simulate_scan(draw_invoice("135.20"), 0.5), draw_invoice(total))


@pytest.mark.parametrize("is_dark", [False, True])
def test_screenshots_that_differ_in_one_digit_are_not_copies(is_dark):
    assert not are_copies(draw_payment("25.00", is_dark), draw_payment("26.00", is_dark))


def test_photos_of_different_readings_are_not_copies():
    def draw_meter(reading):
        draw = ImageDraw.Draw(image := PERSON.copy())
        draw.rectangle((300, 400, 450, 450), "silver")
        draw.text((315, 412), reading, "black", font_size=22)
        return image

    assert not are_copies(draw_meter("004512"), draw_meter("004877"))


@pytest.mark.parametrize("alteration", ["resized", "cropped", "framed", "turned"])
def test_an_altered_document_is_a_copy(alteration):
    for document in (draw_invoice("135.20"), draw_payment("25.00")):
        assert are_copies(document, ALTERATIONS[alteration](document))


def test_a_border_is_detected_and_the_original_of_a_crop_has_none():
    forward, backward = compare_previews(CAT, ALTERATIONS["framed"](CAT))
    assert (forward.has_border, backward.has_border) == ((False, True), (True, False))
    invoice = draw_invoice("135.20")
    for original, box in ((CAT, (60, 30, 400, 250)), (invoice, (50, 40, 1190, 900))):
        assert compare_previews(original, original.crop(box))[0].has_border == (False, False)


@settings(max_examples=15)
@given(st.integers(1, 400), st.integers(1, 60))
def test_any_size_can_be_compared(width, height):
    assert not are_copies(Image.new("RGB", (width, height)), COFFEE.resize((height, width)))
    strip = jpeg(COFFEE.resize((width, height)))
    candidate = DuplicateCandidate(strip, detect_keypoints(strip))
    assert height >= 12 or compare_pair(candidate, candidate) is None
