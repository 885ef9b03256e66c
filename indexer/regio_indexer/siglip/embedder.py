"""The learned profile's first pass: SigLIP 2 runs once, and its patches are pooled per region."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from regio_indexer.arrays import Box, Bytes, Floats, Pixels, normalise_l2
from regio_indexer.describe import embeddings
from regio_indexer.describe.patch_pooling import compute_box_coverage, pool_regions
from regio_indexer.profiles.base import CODE_BITS, PhotoDescription, ProgressCallback
from regio_indexer.segment.pyramid import Pyramid
from regio_indexer.segment.tokens import segment_by_tokens
from regio_indexer.siglip import space
from regio_indexer.siglip.model import Siglip
from regio_indexer.siglip.space import EmbeddingSpace, load_word_indices

DESCRIPTOR_VERSION = 4  # increment when the meaning of descriptors changes
SPACE_VERSION = 2  # increment when the contents of `EmbeddingSpace` change
SYNTHETIC_IMAGE_COUNT = 16
# Synthetic images are more similar to each other than photos are, so their mean's norm is too high.
CENTRE_SHRINKAGE = 0.8
# The model was trained on captions, so a name is embedded in one. The second template improves
# recall where the named thing is not the photo's subject.
PROMPT_TEMPLATES = "a photo of a {}.", "a scene with a {}."


class Embedder:
    def __init__(self, model: Siglip) -> None:
        self.model = model
        self.version = f"learned:{DESCRIPTOR_VERSION}:{model.fingerprint}"

    def prepare_cache(self, progress: ProgressCallback) -> None:
        self.model.prepare_cache(progress)
        self._ensure_space_file(progress)

    def describe_photo(self, pixels: Pixels) -> PhotoDescription:
        pyramid, vectors = self._embed_regions(pixels)
        centred = self.space.centre_vectors(vectors)
        global_descriptor = embeddings.quantise_with_residual(
            centred[-1:], self.space.compute_normalisers(centred[-1:])
        )[0]
        return PhotoDescription(pyramid, self.to_descriptors(centred[:-1]), global_descriptor)

    def describe_box(self, pixels: Pixels, box: Box) -> Bytes:
        """Return a descriptor of `box`: the crop's embedding plus the box's pooled patches."""
        height, width = pixels.shape[:2]
        left, top = min(int(box[0] * width), width - 1), min(int(box[1] * height), height - 1)
        right, bottom = max(round(box[2] * width), left + 1), max(round(box[3] * height), top + 1)
        patches = self.model.encode_patches(pixels)
        crop = np.array([[left / width, top / height, right / width, bottom / height]])
        pooled = pool_regions(compute_box_coverage(crop, patches.layout), patches, patches.pooled)
        vector = normalise_l2(
            self.model.project_pooled(pooled)
            + self.model.embed_image(pixels[top:bottom, left:right])
        )
        return np.asarray(self.to_descriptors(self.space.centre_vectors(vector))[0])

    def to_descriptors(self, centred: Floats) -> Bytes:
        return embeddings.quantise_vectors(centred, self.space.compute_normalisers(centred))

    def embed_name(self, name: str) -> Floats:
        """Return the rotated unit vector of `name`. A known word does not load the text tower."""
        if (index := load_word_indices().get(name)) is not None:
            return normalise_l2(self.space.subjects[index] + self.space.scenes[index])
        with ThreadPoolExecutor(len(PROMPT_TEMPLATES)) as pool:  # each pass takes one core
            vectors = pool.map(
                self.embed_text, [template.format(name) for template in PROMPT_TEMPLATES]
            )
        return normalise_l2(np.sum(list(vectors), axis=0))

    def embed_text(self, text: str) -> Floats:
        return self.model.text_encoder.embed_text(text) @ self.space.rotation

    @cached_property
    def space(self) -> EmbeddingSpace:
        with np.load(self._ensure_space_file(lambda *_: None)) as arrays:
            return EmbeddingSpace(**arrays)

    def _embed_regions(self, pixels: Pixels) -> tuple[Pyramid, Floats]:
        """Return the pyramid, and a unit vector for each region followed by the global one."""
        patches = self.model.encode_patches(pixels)
        pyramid, coverage = segment_by_tokens(pixels, patches.early, patches.values, patches.layout)
        global_pooled = patches.pooled
        return pyramid, self.model.project_pooled(
            np.vstack([pool_regions(coverage, patches, global_pooled), global_pooled])
        )

    def _ensure_space_file(self, progress: ProgressCallback) -> Path:
        def write_space(file: BinaryIO) -> None:
            word_vectors = []
            for word in load_word_indices():
                word_vectors.append(
                    [
                        self.model.text_encoder.embed_text(template.format(word))
                        for template in PROMPT_TEMPLATES
                    ]
                )
                progress("Preparing the model", len(word_vectors), len(load_word_indices()))
            regions = [
                self._embed_regions(image)[1][:-1]
                for image in space.generate_dead_leaves(SYNTHETIC_IMAGE_COUNT)
            ]
            centre = CENTRE_SHRINKAGE * np.concatenate(regions).mean(axis=0)
            rotation = space.generate_rotation(len(centre), CODE_BITS)
            subjects, scenes = np.swapaxes(word_vectors, 0, 1) @ rotation
            np.savez(
                file,
                rotation=rotation,
                centre=centre @ rotation,
                subjects=subjects,
                scenes=scenes,
                axes=space.compute_word_axes(subjects, scenes),
            )

        checksum = zlib.crc32("\n".join(load_word_indices()).encode())
        return self.model.ensure_cached_file(
            f"space-{DESCRIPTOR_VERSION}-{SPACE_VERSION}-{checksum:08x}.npz", write_space
        )
