"""Generate any number of distinct JPEG files by cropping a directory of real photos."""

import itertools
import random
from pathlib import Path

from PIL import Image

SMALL_SIZE = 128, 96
LARGE_SIZE = 384, 256


class CropGenerator:
    def __init__(self, source_directory: Path) -> None:
        self._sources = enumerate(itertools.cycle(sorted(source_directory.iterdir())))
        self._random = random.Random(0)

    def write_crops(self, directory: Path, count: int, size: tuple[int, int]) -> Path:
        """Write `count` crops of `size` to `directory`, with names that sort in indexing order."""
        directory.mkdir(parents=True)
        for index, source in itertools.islice(self._sources, count):
            with Image.open(source) as photo:
                left, top = (self._random.uniform(0, side / 8) for side in photo.size)
                box = left, top, left + photo.width * 7 / 8, top + photo.height * 7 / 8
                crop = photo.resize(size, Image.Resampling.BILINEAR, box)
            # The JPEG comment makes every file unique, so each one is analysed.
            crop.save(directory / f"{index:07}.jpg", quality=90, comment=str(index))
        return directory
