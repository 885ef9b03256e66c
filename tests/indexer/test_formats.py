"""High-bit-depth, planar, wide-gamut and layered files all decode to the same sRGB pixels."""

import io
import struct
from datetime import datetime

import brotli
import numpy as np
import OpenImageIO
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from psd_tools import PSDImage
from psd_tools.constants import Resource
from skimage import color

from regio_indexer.decode import decode_photo
from regio_indexer.errors import BadInputError
from tests.indexer.test_decode import (
    CAT,
    SRGB,
    STORED_AS,
    compute_mean_error,
    exif_of,
    save_to_bytes,
)

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")

RGB, GREY = np.asarray(CAT) / 255, np.asarray(CAT.convert("L"))[..., None] / 255
LINEAR_RGB = np.where(RGB <= 0.04045, RGB / 12.92, ((RGB + 0.055) / 1.055) ** 2.4)
LAB = (color.rgb2lab(RGB) + np.array([0, 128, 128])) / [100, 255, 255]
CMYK = np.dstack([1 - RGB, 0 * GREY])
ALPHA = np.where(np.arange(CAT.width) < 60, 0.5, 1)[:, None] + 0 * GREY
SWAPPED_PROFILE = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")

# The matrices are those of ITU-R BT.2087 and SMPTE EG 432-1, and the curves those of BT.2100.
LINEAR_2020 = LINEAR_RGB @ [
    [0.6274, 0.0691, 0.0164],
    [0.3293, 0.9195, 0.0880],
    [0.0433, 0.0114, 0.8956],
]
LINEAR_P3 = LINEAR_RGB @ [[0.8225, 0.0332, 0.0171], [0.1775, 0.9668, 0.0724], [0, 0, 0.9105]]


def encode_pq(nits):
    power = (nits / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def encode_hlg(nits):
    luminance = (nits @ [0.2627, 0.6780, 0.0593])[..., None] / 1000
    scene = nits / 1000 / luminance ** (1 / 6)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


ENCODED_BY_CICP = {  # keyed by (colour primaries, transfer characteristics)
    (9, 16): encode_pq(203 * LINEAR_2020),
    (9, 18): encode_hlg(203 * LINEAR_2020),
    (12, 13): 1.055 * LINEAR_P3 ** (1 / 2.4) - 0.055,
}


def to_samples(levels, dtype):
    if np.dtype(dtype).kind == "f":
        return levels.astype(dtype)
    return np.rint(levels.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def tiff(samples, photometric, planar=False, **options):
    layout = "separate" if planar else "contig"
    if samples.shape[2] == 1:
        samples, layout = samples[..., 0], None
    elif planar:
        samples = np.moveaxis(samples, 2, 0)
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric=photometric, planarconfig=layout, **options)
    return file.getvalue()


def encode_psd(samples, mode):
    height, width, channels = samples.shape
    header = struct.pack(">H6xHIIHH", 1, channels, height, width, 8 * samples.itemsize, mode)
    planes = np.moveaxis(samples, 2, 0).astype(samples.dtype.newbyteorder(">"))
    return b"8BPS" + header + bytes(14) + planes.tobytes()


def encode_jpeg_xl(samples, directory, cicp=None, profile=None):
    height, width, channels = samples.shape
    header = OpenImageIO.ImageSpec(width, height, channels, samples.dtype.name)
    header.attribute("jpegxl:effort", 1)
    if cicp:
        header.attribute("CICP", "int[4]", (*cicp, 0, 1))
    if profile:
        header.attribute("ICCProfile", f"uint8[{len(profile)}]", np.frombuffer(profile, np.uint8))
    output = OpenImageIO.ImageOutput.create("jpegxl")
    path = directory / "photo.jxl"
    assert output.open(str(path), header)
    assert output.write_image(np.ascontiguousarray(samples)) and output.close()
    return path.read_bytes()


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize(
    ("photometric", "levels", "extra", "shown"),
    [
        ("rgb", RGB, [], RGB),
        ("rgb", np.dstack([RGB, GREY]), ["unspecified"], RGB),  # a scanner's infrared
        ("rgb", np.dstack([RGB, ALPHA]), ["unassalpha"], RGB * ALPHA + 1 - ALPHA),
        ("rgb", np.dstack([RGB * ALPHA, ALPHA]), ["assocalpha"], RGB * ALPHA + 1 - ALPHA),
        ("minisblack", np.dstack([GREY, ALPHA]), ["unassalpha"], GREY * ALPHA + 1 - ALPHA),
        ("miniswhite", 1 - GREY, [], GREY),
        ("miniswhite", np.dstack([1 - GREY, ALPHA]), ["unassalpha"], GREY * ALPHA + 1 - ALPHA),
        ("separated", CMYK, [], RGB),
        ("icclab", LAB, [], RGB),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_layout_of_tiff(photometric, levels, extra, shown, dtype, planar):
    options = {"extrasamples": extra, "byteorder": ">" if ">" in dtype else "<"}
    photo = decode_photo(tiff(to_samples(levels, dtype), photometric, planar, **options))
    assert compute_mean_error(photo.pixels, 255 * shown) < (2 if "lab" in photometric else 1)


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits", "lzma", "zstd"])
def test_compressed_16_bit_tiff_decodes(compression):
    data = save_to_bytes(
        Image.fromarray(to_samples(GREY[..., 0], "u2")), "TIFF", compression=compression
    )
    assert compute_mean_error(decode_photo(data).pixels, 255 * GREY) < 1


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_cie_lab_has_signed_colours(dtype):
    samples = to_samples(LAB, dtype)
    samples[..., 1:] -= np.iinfo(dtype).max // 2 + 1
    assert compute_mean_error(decode_photo(tiff(samples, "cielab")).pixels, CAT) < 2


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_colours_are_linear_unless_a_profile_says_otherwise(dtype):
    assert (
        compute_mean_error(decode_photo(tiff(to_samples(LINEAR_RGB, dtype), "rgb")).pixels, CAT) < 1
    )
    with_profile = tiff(to_samples(RGB[..., ::-1], dtype), "rgb", iccprofile=SWAPPED_PROFILE)
    assert compute_mean_error(decode_photo(with_profile).pixels, CAT) < 1


@pytest.mark.parametrize("options", [{"compression": "zlib"}, {"tile": (32, 32), "bigtiff": True}])
def test_16_bit_tiff_is_downscaled_and_oriented(options):
    large = STORED_AS[6](np.asarray(CAT.resize((1200, 800)))) * np.uint16(257)
    photo = decode_photo(tiff(large, "rgb", True, extratags=[(274, "H", 1, 6)], **options))
    assert (photo.width, photo.height) == (1200, 800)
    assert compute_mean_error(photo.pixels, CAT.resize((512, 341))) < 1


@pytest.mark.parametrize("cicp", ENCODED_BY_CICP)
@pytest.mark.parametrize("format", ["AVIF", "HEIF", "PNG", "JXL"])
def test_hdr_and_wide_gamuts_keep_their_colours(format, cicp, tmp_path):
    image = Image.fromarray(to_samples(ENCODED_BY_CICP[cicp], "u1"))
    if format == "JXL":
        data = encode_jpeg_xl(to_samples(ENCODED_BY_CICP[cicp], "u2"), tmp_path, cicp)
    elif format == "PNG":
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([*cicp, 0, 1]))
        data = save_to_bytes(image, format, pnginfo=chunks)
    else:
        before, box, after = save_to_bytes(image, format, quality=90, speed=10).partition(
            b"colrnclx"
        )
        data = before + box + struct.pack(">HH", *cicp) + after[4:]
    assert compute_mean_error(decode_photo(data).pixels, CAT) < (2 if format == "PNG" else 4)


def test_tone_mapping_keeps_highlight_detail_and_shadows():
    steps = np.ones((4, 1, 3), "f4") * np.float32([[0.05], [0.1], [0.2], [0.4], [1], [2], [4], [8]])
    levels = decode_photo(tiff(steps, "rgb")).pixels[0, :, 0].tolist()
    assert levels[:4] == [63, 89, 124, 170]  # by sRGB's curve alone
    assert levels == sorted(set(levels)) and levels[-1] == 255


def test_jpeg_xl_with_alpha_and_with_a_profile(tmp_path):
    for levels, profile, expected in [
        (np.dstack([RGB, ALPHA]), None, RGB * ALPHA + 1 - ALPHA),
        (RGB[..., ::-1], SWAPPED_PROFILE, RGB),
    ]:
        photo = decode_photo(encode_jpeg_xl(to_samples(levels, "u1"), tmp_path, profile=profile))
        assert compute_mean_error(photo.pixels, 255 * expected) < 2


@pytest.mark.parametrize("packed", [False, True])
def test_jpeg_xl_reads_exif_date_and_ignores_exif_orientation(packed, tmp_path):
    def build_box(content):
        return struct.pack(">I", 4 + len(content)) + content

    exif = bytes(4) + exif_of(6).removeprefix(b"Exif\0\0")
    data = encode_jpeg_xl(to_samples(RGB, "u1"), tmp_path)
    if not data.startswith(b"\0"):
        data = (
            build_box(b"JXL \r\n\x87\n")
            + build_box(b"ftypjxl \0\0\0\0jxl ")
            + build_box(b"jxlc" + data)
        )
    photo = decode_photo(
        data + build_box(b"brobExif" + brotli.compress(exif) if packed else b"Exif" + exif)
    )
    assert (photo.width, photo.metadata.taken) == (CAT.width, datetime(2010, 12, 12, 12, 41, 35))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_every_mode_of_psd(dtype):
    with_selection = np.dstack([RGB, 0 * GREY])
    for mode, levels in [(1, GREY), (3, RGB), (3, with_selection), (4, 1 - CMYK), (9, LAB)]:
        photo = decode_photo(encode_psd(to_samples(levels, dtype), mode))
        assert compute_mean_error(photo.pixels, 255 * (GREY if mode == 1 else RGB)) < 2
    assert (
        compute_mean_error(decode_photo(encode_psd(to_samples(LINEAR_RGB, "f4"), 3)).pixels, CAT)
        < 1
    )


def test_psd_without_composite_is_rendered_from_layers():
    document = PSDImage.new("RGB", CAT.size, color=1.0)
    document.create_pixel_layer(CAT)
    document.save(file := io.BytesIO())
    record = PSDImage.open(io.BytesIO(file.getvalue())).low_level
    record.image_resources.get_data(Resource.VERSION_INFO).has_composite = False
    record.image_data.set_data(
        [b"\xff" * CAT.width * CAT.height] * record.header.channels, record.header
    )
    assert compute_mean_error(decode_photo(record.tobytes()).pixels, CAT) < 1


@given(
    st.sampled_from(
        [tiff(to_samples(RGB, "u2"), "rgb", True), encode_psd(to_samples(RGB, "u2"), 3)]
    ),
    st.data(),
)
def test_truncated_16_bit_file_is_rejected(data, draws):
    with pytest.raises(BadInputError):
        decode_photo(data[: draws.draw(st.integers(4, len(data) - 100))])


def test_truncated_jpeg_xl_is_rejected(tmp_path):
    data = encode_jpeg_xl(to_samples(RGB, "u1"), tmp_path)
    with pytest.raises(BadInputError, match="damaged"):
        decode_photo(data[: len(data) // 2])


def test_a_huge_header_is_refused_before_its_pixels_are_read():
    small, huge = (struct.pack(">II", *size) for size in [CAT.size[::-1], (20_000, 20_000)])
    with pytest.raises(BadInputError, match="past the limit"):
        decode_photo(encode_psd(to_samples(GREY, "u1"), 1).replace(small, huge, 1))
    data = tiff(to_samples(RGB, "f8"), "rgb", byteorder="<")
    for tag, side in [(256, CAT.width), (257, CAT.height)]:
        data = data.replace(*(struct.pack("<HHII", tag, 4, 1, value) for value in (side, 15_000)))
    with pytest.raises(BadInputError, match="past the limit of 2 GiB"):
        decode_photo(data)
