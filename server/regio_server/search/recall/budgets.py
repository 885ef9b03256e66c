"""Candidate counts per source. Tuned on `bench scale`, with held-out queries."""

from dataclasses import dataclass, replace
from math import ceil, log10

REFERENCE_PHOTO_COUNT = 50_000  # the collection size for which budgets are specified
SHRINK_EXPONENT = 0.2  # below that size, some budgets scale with this power of the size ratio
MIN_RESCORE_COUNT = 50  # lower bound of that scaling
# A large page gets more candidates than hits, so that rescoring can select among them.
CANDIDATES_PER_HIT, MAX_EXTRA_CANDIDATES = 2.5, 1000
MAX_FETCH_COUNT = 10_000


@dataclass(frozen=True)
class CandidateBudget:
    rescore_count: float  # photos
    fetch_factor: float = 1  # fetched per rescored photo; above 1, a prefilter selects among them
    unfiltered_fraction: float = 0  # of `rescore_count`: top fetched rows that skip the prefilter
    growth_factor: float = 1.2  # per tenfold collection size above REFERENCE_PHOTO_COUNT
    shrinks: bool = False
    is_minor: bool = False  # it only adds a few photos to those of other sources

    def compute_rescore_count(self, hit_count: int, photo_count: int) -> int:
        """Return the number to rescore for `hit_count` hits among `photo_count` photos."""
        base_count = self.rescore_count
        if photo_count > REFERENCE_PHOTO_COUNT:
            base_count *= self.growth_factor ** log10(photo_count / REFERENCE_PHOTO_COUNT)
        elif self.shrinks:
            base_count = max(
                base_count * (photo_count / REFERENCE_PHOTO_COUNT) ** SHRINK_EXPONENT,
                min(base_count, MIN_RESCORE_COUNT),
            )
        # A small budget gets fewer candidates per hit.
        per_hit = min(self.rescore_count / 40, CANDIDATES_PER_HIT) or 1
        return ceil(max(base_count, min(hit_count * per_hit, hit_count + MAX_EXTRA_CANDIDATES)))

    def compute_fetch_count(self, rescore_count: int, photo_count: int) -> int:
        factor = self.fetch_factor * min(photo_count / REFERENCE_PHOTO_COUNT, 1) ** SHRINK_EXPONENT
        return max(rescore_count, min(ceil(factor * rescore_count), MAX_FETCH_COUNT))

    def __mul__(self, factor: float) -> "CandidateBudget":
        return replace(self, rescore_count=self.rescore_count * factor)


def _make_region_budget(rescore_count: float) -> CandidateBudget:
    """The nearest rows skip the prefilter: a small object barely affects a global descriptor."""
    return CandidateBudget(
        rescore_count, fetch_factor=4, unfiltered_fraction=0.4, growth_factor=2.2, shrinks=True
    )


# Exactly one page, for a source that returns photos in score order.
PAGE_ONLY = CandidateBudget(0)
DEFAULT = CandidateBudget(200)  # thesis 3.2.4; also used where no budget has been tuned
# For spatial queries over classes, whose photos are cheap to read.
CLASSES = CandidateBudget(220, growth_factor=2.5)

# Open-vocabulary words.
OPEN_VOCABULARY_WORD = _make_region_budget(230)  # divided among a spatial query's words
NEAREST_CLASS = CandidateBudget(
    150, fetch_factor=6, unfiltered_fraction=0.4, growth_factor=4, shrinks=True
)
SENTENCE = CandidateBudget(100, fetch_factor=15, growth_factor=1.8, shrinks=True)

EXAMPLE_REGION = _make_region_budget(300)  # a box, region or object
EXAMPLE_REGION_UNFILTERED = CandidateBudget(600)
FEEDBACK_REGIONS = _make_region_budget(150)
FEEDBACK_PHOTO = CandidateBudget(50)

# A whole-photo example in the learned profile.
EXAMPLE_ACPV = CandidateBudget(10, is_minor=True)
EXAMPLE_PHOTO = CandidateBudget(50, fetch_factor=9, growth_factor=2.2, shrinks=True)
TIE_BREAK = CandidateBudget(10)  # by photo codes, as thousands of photos may have one ACPV

# For each round of neighbour expansion.
NEIGHBOURS = CandidateBudget(125, fetch_factor=4, growth_factor=2, shrinks=True)
