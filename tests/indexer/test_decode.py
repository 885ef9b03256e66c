import io
import struct
import subprocess
import sys
import zlib
from datetime import datetime

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base
from skimage import data as samples

from regio_indexer.decode import MAX_FILE_BYTES, MAX_PIXELS, PREVIEW_SIDE, decode_photo
from regio_indexer.decode.orientation import apply_orientation
from regio_indexer.decode.size import compute_preview_size
from regio_indexer.errors import BadInputError

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")

CAT = Image.fromarray(samples.chelsea()).resize((180, 120))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
JPEG_OPTIONS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"subsampling": 0}]
STORED_AS = {  # EXIF orientation -> transform from the upright pixels to the stored pixels
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def save_to_bytes(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def exif_of(orientation=1, make="Canon", model="Canon EOS 7D", taken="2010:12:12 12:41:35"):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: make, Base.Model: model})
    exif[IFD.Exif] = {Base.DateTimeOriginal: taken}
    return exif.tobytes()


def compute_mean_error(pixels, expected):
    return np.abs(pixels.astype(int) - np.asarray(expected)).mean()


def build_png_header(width, height):
    def build_chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + build_chunk(header) + build_chunk(b"IDAT")


def dng(pixels, orientation, camera_jpeg=None):
    """Return a DNG of `pixels` as an RGGB mosaic, with a thumbnail and optional `camera_jpeg`."""
    linear = (pixels / 255) ** 2.2 * 65535
    mosaic = linear[..., 1].astype(np.uint16)
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    xyz_to_srgb = [324, -154, -50, -97, 188, 4, 6, -20, 106]
    tags = [
        (Base.Make, "s", 0, "Acme"),
        (Base.Model, "s", 0, "One"),
        (Base.Orientation, "H", 1, orientation),
        (Base.DNGVersion, "B", 4, (1, 4, 0, 0)),
        (Base.ColorMatrix1, "2i", 9, [n for value in xyz_to_srgb for n in (value, 100)]),
        (Base.AsShotNeutral, "2I", 3, [1] * 6),
    ]
    pattern = [(Base.CFARepeatPatternDim, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(file := io.BytesIO()) as tiff:
        tiff.write(pixels[::8, ::8], subfiletype=1, subifds=1 + bool(camera_jpeg), extratags=tags)
        tiff.write(mosaic, photometric="cfa", extratags=pattern)
        if camera_jpeg:
            shape = (camera_jpeg.height, camera_jpeg.width, 3)
            strips = iter([save_to_bytes(camera_jpeg)])
            options = {"compression": "zlib", "rowsperstrip": shape[0], "subfiletype": 1}
            tiff.write(strips, shape=shape, dtype="uint8", photometric="ycbcr", **options)
    # tifffile needs an extra package to write JPEG, so patch the Compression tag afterwards.
    as_zlib, as_jpeg = (struct.pack("=HHIH", Base.Compression, 3, 1, code) for code in (8, 7))
    return file.getvalue().replace(as_zlib, as_jpeg)


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_exif_orientation_is_applied(format, orientation):
    stored = Image.fromarray(STORED_AS[orientation](np.asarray(CAT)))
    photo = decode_photo(save_to_bytes(stored, format, exif=exif_of(orientation), speed=10))
    assert (photo.width, photo.height) == CAT.size
    assert compute_mean_error(photo.pixels, CAT) < 5
    assert (photo.metadata.taken, photo.metadata.camera) == (
        datetime(2010, 12, 12, 12, 41, 35),
        "Canon EOS 7D",
    )


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "AVIF", "HEIF"])
def test_sidecar_orientation_overrides_exif(format):
    for exif_orientation, sidecar_orientation in [(1, 6), (6, 6), (6, 1), (8, 6), (5, 2), (3, 7)]:
        stored = Image.fromarray(STORED_AS[sidecar_orientation](np.asarray(CAT)))
        data = save_to_bytes(stored, format, exif=exif_of(exif_orientation), speed=10)
        photo = decode_photo(data, sidecar_orientation)
        assert (photo.width, photo.height) == CAT.size
        assert compute_mean_error(photo.pixels, CAT) < 5
        assert (
            apply_orientation(decode_photo(data).pixels, photo.applied_orientation) == photo.pixels
        ).all()


@pytest.mark.parametrize("orientation", STORED_AS)
def test_raw_orientation_is_applied(orientation):
    photo = decode_photo(dng(STORED_AS[orientation](np.asarray(CAT)), orientation))
    assert (photo.width, photo.height, photo.metadata.camera) == (*CAT.size, "Acme One")
    assert np.corrcoef(photo.pixels.ravel(), np.ravel(CAT))[0, 1] > 0.95


@pytest.mark.parametrize(("size", "used"), [((180, 120), 1), ((90, 60), 0), ((180, 180), 0)])
def test_raw_uses_the_cameras_jpeg_if_it_is_large_and_the_same_shape(size, used):
    photo = decode_photo(dng(np.asarray(CAT), 1, Image.new("RGB", size, "blue")))
    assert (compute_mean_error(photo.pixels, [0, 0, 255]) < 2) == used


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_first_frame_is_decoded(format):
    first, second = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    photo = decode_photo(save_to_bytes(first, format, save_all=True, append_images=[second]))
    assert compute_mean_error(photo.pixels, first) < 2


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("L", "JPEG"), ("P", "BMP"), ("RGB", "JPEG2000"), ("RGB", "PPM")],
)
def test_other_modes_and_formats_keep_their_colours(mode, format):
    image = CAT.convert(mode)
    assert (
        compute_mean_error(decode_photo(save_to_bytes(image, format)).pixels, image.convert("RGB"))
        < 4
    )


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled(format):
    levels = np.tile(np.arange(256, dtype=np.uint16), (64, 1))
    assert (
        decode_photo(save_to_bytes(Image.fromarray(levels * 257), format)).pixels.T == levels.T
    ).all()


def test_float_greyscale_is_scaled_to_its_range():
    levels = Image.fromarray(np.array([[0, 0.1, 0.5, np.nan]], np.float32))
    assert decode_photo(save_to_bytes(levels, "TIFF")).pixels[0, :, 0].tolist() == [0, 51, 255, 0]


@pytest.mark.parametrize("size", [(8, 8), (2100, 2100)])
def test_transparency_is_composited_over_white(size):
    translucent = Image.new("RGBA", size, (255, 0, 0, 128))
    assert (decode_photo(save_to_bytes(translucent, "PNG")).pixels == [255, 127, 127]).all()
    for mode in ("P", "L", "I;16"):
        assert (
            decode_photo(save_to_bytes(Image.new(mode, size), "PNG", transparency=0)).pixels == 255
        ).all()


def test_a_colour_profile_is_applied_and_a_broken_one_ignored():
    swapped = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    assert (
        compute_mean_error(
            decode_photo(save_to_bytes(CAT, "PNG", icc_profile=swapped)).pixels[..., ::-1], CAT
        )
        < 1
    )
    assert (
        compute_mean_error(
            decode_photo(save_to_bytes(CAT, "PNG", icc_profile=SRGB[:200])).pixels, CAT
        )
        == 0
    )


def test_a_metadata_edit_leaves_the_pixels_identical():
    large = CAT.resize((1500, 1000))
    edited = save_to_bytes(
        large, exif=exif_of(), icc_profile=SRGB, comment="Chelsea", dpi=(300, 300)
    )
    assert (decode_photo(edited).pixels == decode_photo(save_to_bytes(large)).pixels).all()


@pytest.mark.parametrize(
    ("make", "model", "camera"),
    [
        ("NIKON CORPORATION", "NIKON D90", "NIKON D90"),
        ("Apple ", "iPhone\n8\0\0junk", "Apple iPhone 8"),
        ("Caméra".encode(), b"\xff1", "Caméra ÿ1"),
        ("", "  ", None),
    ],
)
def test_camera_is_sanitised_and_zero_date_is_ignored(make, model, camera):
    photo = decode_photo(save_to_bytes(CAT, exif=exif_of(1, make, model, "0000:00:00 00:00:00")))
    assert (photo.metadata.camera, photo.metadata.taken) == (camera, None)


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.randoms())
def test_corrupt_exif_does_not_fail_decoding(format, random):
    exif = bytearray(exif_of()[: random.randint(7, 160)])
    for _ in range(4):
        exif[random.randrange(6, len(exif))] = random.randrange(256)
    photo = decode_photo(save_to_bytes(CAT, format, exif=bytes(exif)))
    assert {photo.width, photo.height} == set(CAT.size)


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_jpeg_with_missing_end_marker_or_trailing_data_decodes(options):
    complete = save_to_bytes(CAT, **options)
    for data in (
        complete[:-2],
        complete[:-1],
        complete + b"a motion photo's video",
        complete + bytes(99),
    ):
        assert (decode_photo(data).pixels == np.asarray(Image.open(io.BytesIO(complete)))).all()


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_truncated_jpeg_is_rejected(options):
    complete = save_to_bytes(CAT, **options)
    half = complete[: len(complete) // 2]
    with_end_marker = [] if "progressive" in options else [half + b"\xff\xd9"]
    for data in (half, half.ljust(len(complete), b"\0"), *with_end_marker):
        with pytest.raises(BadInputError, match="part of it is missing"):
            decode_photo(data)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"]), st.randoms())
def test_corrupt_file_decodes_or_raises_bad_input(format, random):
    data = bytearray(save_to_bytes(CAT, format))
    data[random.randrange(200)] ^= 1 << random.randrange(8)
    try:
        assert decode_photo(bytes(data[: random.choice([None, 1000])])).pixels.shape[2] == 3
    except BadInputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (save_to_bytes(CAT, "EPS"), "not an image"),
        (save_to_bytes(CAT, "PNG")[:9000], "part of it is missing"),
        (build_png_header(20_000, 20_000), "past the limit"),
        (build_png_header(200_000, 200_000), "past the limit"),
        (build_png_header(1, MAX_PIXELS), "past the limit"),
        (
            save_to_bytes(CAT).replace(struct.pack(">HH", 120, 180), b"\xf0\0\xf0\0", 1),
            "past the limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_error_states_cause(data, cause):
    with pytest.raises(BadInputError, match=cause):
        decode_photo(data)


def test_oversized_file_is_rejected():
    with pytest.raises(BadInputError, match="256 MiB"):
        decode_photo(bytes(MAX_FILE_BYTES + 1))


@pytest.mark.parametrize(
    ("size", "format", "preview"),
    [
        ((1, 1), "PNG", (1, 1)),
        ((1, 9000), "JPEG", (1, 4096)),
        ((4000, 3000), "JPEG", (500, 375)),
        ((3000, 2000), "JPEG", (512, 341)),
        ((790, 36_000), "PNG", (76, 3456)),
    ],
)
def test_preview_keeps_aspect_ratio(size, format, preview):
    photo = decode_photo(save_to_bytes(Image.new("L", size, 200), format))
    assert (photo.width, photo.height) == size
    assert photo.pixels.shape == (*preview[::-1], 3)
    assert (photo.pixels == 200).all()


@given(st.integers(1, 500_000), st.integers(1, 20_000))
def test_a_preview_is_never_enlarged_and_has_a_pixel_budget(width, height):
    preview_width, preview_height = compute_preview_size((width, height))
    assert 1 <= preview_width <= width and 1 <= preview_height <= height
    assert preview_width * preview_height <= 1.01 * PREVIEW_SIDE**2


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_400_megapixel_panorama_decodes_in_bounded_memory():
    script = (
        "import sys; from regio_indexer.decode import decode_photo\n"
        "print(*decode_photo(sys.stdin.buffer.read()).pixels.shape[:2])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    panorama = save_to_bytes(Image.new("L", (56_000, 7000), 90))
    output = subprocess.check_output([sys.executable, "-c", script], input=panorama)
    height, width, kilobytes = map(int, output.split())
    assert (width, height) == (1024, 128)
    assert kilobytes < 150_000
