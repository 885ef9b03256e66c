"""Loads a profile by its name or by a collection's stored analysis version."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from regio_indexer.errors import BadInputError
from regio_indexer.profiles.base import Profile


@dataclass(frozen=True)
class RuntimeConfig:
    """The checkpoint locations and the inference device."""

    model_directory: Path | None = None  # a local checkpoint directory; None uses the hub's
    device: str = "cpu"
    detector_directory: Path | None = None  # the same, for the detector


def has_detection_stage(profile_name: str) -> bool:
    """Decided from `profile_name` alone, because the profile's model may be unavailable."""
    return profile_name == "learned"


@cache
def load_profile(name_or_version: str, runtime: RuntimeConfig) -> Profile:
    name = name_or_version.partition(":")[0]
    if name == "classic":
        from regio_indexer.profiles.classic import build_classic_profile

        return build_classic_profile()
    if name == "learned":
        from regio_indexer.profiles.learned import build_learned_profile

        return build_learned_profile(
            runtime.model_directory, runtime.detector_directory, runtime.device
        )
    raise BadInputError(f"there is no profile {name!r}; choose 'learned' or 'classic'")
