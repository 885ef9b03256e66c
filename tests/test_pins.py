"""Every dependency has a pinned version, in a form that names no download host."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("file", ["pyproject.toml", "cuda/pyproject.toml"])
def test_every_declared_dependency_is_pinned(file):
    root = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    settings = tomllib.loads((ROOT / file).read_text())
    groups = [root["dependencies"], *root["optional-dependencies"].values()]
    groups += [settings["project"]["dependencies"], *settings.get("dependency-groups", {}).values()]
    declared = {canonicalize_name(Requirement(line).name) for group in groups for line in group}

    uv = settings["tool"]["uv"]
    pins = [Requirement(line) for line in uv["constraint-dependencies"]]
    assert all([part.operator for part in pin.specifier] == ["=="] for pin in pins)
    exempt = {"regio", *uv.get("exclude-dependencies", ())}
    assert declared - {pin.name for pin in pins} <= exempt, "run: uv run .ci/update-pins"
