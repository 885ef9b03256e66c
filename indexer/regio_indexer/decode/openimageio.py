"""Read the unconverted samples of an image file with OpenImageIO."""

import tempfile
from typing import Any

import OpenImageIO
from numpy.typing import NDArray

from regio_indexer.decode.size import MAX_SAMPLE_BYTES, check_size
from regio_indexer.errors import BadInputError

OpenImageIO.attribute("threads", 1)
OpenImageIO.attribute("try_all_readers", 0)
OpenImageIO.attribute("limits:imagesize_MB", MAX_SAMPLE_BYTES // 2**20)


def read_samples(data: bytes, suffix: str) -> tuple[NDArray[Any], OpenImageIO.ImageSpec]:
    """Return the (height, width, channels) samples in the file's data type, and its header."""
    config = OpenImageIO.ImageSpec()
    config.attribute("oiio:RawColor", 1)
    config.attribute("oiio:UnassociatedAlpha", 1)
    with tempfile.NamedTemporaryFile(suffix=suffix) as file:  # the Python API reads only files
        file.write(data)
        file.flush()
        reader = OpenImageIO.ImageInput.open(file.name, config)
    if not reader:
        raise _make_read_error(OpenImageIO.geterror(), file.name)
    try:
        header = reader.spec()
        check_size((header.width, header.height))
        if (samples := reader.read_image(OpenImageIO.UNKNOWN)) is None:
            raise _make_read_error(reader.geterror(), file.name)
        return samples, header
    finally:
        reader.close()


def _make_read_error(message: str, path: str) -> Exception:
    if "limits:" in message:
        return BadInputError(
            f"the image is past the limit of {MAX_SAMPLE_BYTES // 2**30} GiB of samples"
        )
    return OSError(message.partition("\n")[0].replace(path, "it"))
