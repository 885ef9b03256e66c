"""The learned profile's hand-tuned parameters. The fitted ones are in classify/calibration.json.

"COCO" and "MSRC" name the tuning set: every second photo and class of 1,435 photos of val2017, and
the training half of MSRC v2. Parameters that affect stored descriptors cannot change, so they are
defined in the modules that compute those descriptors.
"""

from dataclasses import dataclass

# ---- Detection stage ----

TILE_SIDE = 0.55  # as a fraction of each side of the photo
TILE_WEIGHT = 4  # of the tiles in a region's descriptor, relative to the first pass; MSRC
MAX_OBJECTS = 64
MIN_OBJECTNESS = -4.0  # the detector's logit for the most probable word; COCO
NMS_IOU_THRESHOLD = 0.6  # the IoU at which the lower-scoring of two boxes is dropped; COCO

# ---- Offsets to the logits of region labels ----

BACKGROUND_PRIOR = 1.25  # foreground objects leak into background embeddings; MSRC
PEOPLE_PRIOR = 1.6  # the model scores people's activities and clothing above "person"; COCO

# ---- Localisation: which rows of a photo show a concept ----

# Box logit = detector logit + this weight * SigLIP logit. Stored object models depend on it.
BOX_SIGLIP_WEIGHT = 0.3
# Two boxes of one class are one instance above this IoU, or this contained fraction; COCO
INSTANCE_IOU_THRESHOLD, INSTANCE_CONTAINMENT_THRESHOLD = 0.4, 0.85
# A region's odds grow with SigLIP's logit up to a limit, and with a power of its area; COCO
REGION_LOGIT_SLOPE, MAX_REGION_LOGIT, REGION_AREA_EXPONENT = 2.5, -1.5, 0.8

# ---- Text encoding ----

MEAN_PHOTO_NORMALISER = 8.0  # of a global descriptor; COCO
MAX_NAME_TOKENS = 5  # a longer text is treated as a sentence
# The detector's embedding of a text is used if the two models' similarities between the text and
# the known words correlate above this. It separates about 50 English names from 24 non-English.
MIN_DETECTOR_CORRELATION = 0.5
# Of the softmax over the known words whose weighted mean otherwise replaces that embedding.
TRANSLATION_INVERSE_TEMPERATURE = 25

# ---- Region labels ----

# "No class" scores as a class with this probability among all known words (uniform is 0.003). Above
# REFERENCE_CLASS_COUNT classes it grows linearly, as chance matches do. MSRC, COCO.
NO_CLASS_PROBABILITY, REFERENCE_CLASS_COUNT = 0.005, 60
LABEL_INVERSE_TEMPERATURE = 2.5  # scales the logits to calibrate label probabilities; COCO
# Vote weights of a region's leaves and of its top-level ancestor, relative to its own; MSRC.
LEAF_VOTE_WEIGHT, ROOT_VOTE_WEIGHT = 2.0, 1.0

# ---- Few-shot learning from corrections; COCO, with five corrections per class ----


@dataclass(frozen=True)
class FewShotParameters:
    """Cosines are measured to a class's positive or negative prototype (mean example)."""

    min_cosine: float = 0.74  # a row's logit is adjusted above this cosine
    positive_slope: float = 1.7  # logits per unit of cosine above `min_cosine`
    negative_slope: float = 17.0
    balance_weight: float = 1.15  # the limit of the logit shift if all examples have one sign
    # The cosines of prompts that match the positive prototype badly and well.
    text_cosine_range: tuple[float, float] = (0.05, 0.09)
    # Logits subtracted per positive example after the first, if the prompts match badly.
    text_mismatch_penalty: float = 1.0
    # At each end of `text_cosine_range`, the cosine at which similarity alone gives a match.
    match_cosine_range: tuple[float, float] = (0.74, 0.9)
    inverse_temperature: float = 20.0  # logits per unit of cosine above that threshold


FEW_SHOT = FewShotParameters()

# ---- Similarity ----

REGION_COSINE_STD = 0.12  # of the cosine between two centred region vectors; COCO
