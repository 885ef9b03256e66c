"""Generated photos with known regions: a top, a ground and a square object, each a texture."""

import io

import numpy as np
from PIL import Image

PHOTO_SHAPE = 96, 128
TEXTURES = {  # (RGB colour, standard deviation of the noise)
    "sky": ((110, 170, 240), 2),
    "grass": ((50, 140, 50), 14),
    "sand": ((225, 200, 130), 7),
    "snow": ((245, 245, 250), 2),
    "bus": ((210, 30, 30), 3),
    "elephant": ((90, 80, 85), 9),
}
CLASSES = list(TEXTURES)
SCENES = {
    "street": ("sky", "grass", "bus"),
    "safari": ("sky", "sand", "elephant"),
    "odd": ("sky", "snow", "elephant"),
}
PHOTOS_PER_SCENE = 6  # in the directory that write_album fills


def render_scene(scene_name, seed):
    """Return the RGB pixels, (96, 128, 3), and the class index of each pixel, (96, 128)."""
    rng = np.random.default_rng(seed)
    top, ground, foreground = (CLASSES.index(name) for name in SCENES[scene_name])
    mask = np.full(PHOTO_SHAPE, top, np.uint8)
    mask[rng.integers(30, 46) :] = ground
    y, x, side = rng.integers(22, 40), rng.integers(8, 72), rng.integers(40, 50)
    mask[y : y + side, x : x + side] = foreground
    colours = np.array([colour for colour, _ in TEXTURES.values()]) + rng.normal(0, 4, (6, 3))
    noise_stds = np.array([std for _, std in TEXTURES.values()])
    pixels = colours[mask] + (noise_stds[mask] * rng.normal(size=PHOTO_SHAPE))[..., None]
    return pixels.clip(0, 255).astype(np.uint8), mask


def encode_image(pixels, image_format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format, **options)
    return file.getvalue()


def generate_photo(scene_name, seed):
    return encode_image(render_scene(scene_name, seed)[0])


def write_album(directory):
    for scene_index, scene_name in enumerate(SCENES):
        (directory / scene_name).mkdir(parents=True)
        for index in range(PHOTOS_PER_SCENE):
            (directory / scene_name / f"{index}.png").write_bytes(
                generate_photo(scene_name, 100 * scene_index + index)
            )
    return directory


def write_training_set(directory):
    for subdirectory in ("images", "masks"):
        (directory / subdirectory).mkdir(parents=True)
    for seed in range(1000, 1030):
        pixels, mask = render_scene(list(SCENES)[seed % 3], seed)
        Image.fromarray(pixels).save(directory / "images" / f"{seed}.png")
        Image.fromarray(mask).save(directory / "masks" / f"{seed}.png")
    (directory / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    return directory


def list_scene_names(hits):
    return [hit.key.split("/")[1] for hit in hits]


def read_labels(collection):
    """Return the labels of every stored photo's partition regions, by image key."""
    return {
        annotation.image.key: [region.labels for region in annotation.regions]
        for annotation in collection.annotations(masks=False)
    }


def build_xmp(elements="", attributes=""):
    namespaces = {
        "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
        "dc": "http://purl.org/dc/elements/1.1/",
        "xmp": "http://ns.adobe.com/xap/1.0/",
        "lr": "http://ns.adobe.com/lightroom/1.0/",
    } | {name: f"http://ns.adobe.com/{name}/1.0/" for name in ("exif", "tiff", "photoshop")}
    declarations = " ".join(f'xmlns:{name}="{uri}"' for name, uri in namespaces.items())
    description = f"<rdf:Description {attributes}>{elements}</rdf:Description>"
    rdf = f"<rdf:RDF {declarations}>{description}</rdf:RDF>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'.encode()


def build_xmp_bag(name, *items):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{i}</rdf:li>' for i in items)}</rdf:Bag></{name}>"
