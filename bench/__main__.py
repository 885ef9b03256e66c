"""python -m bench NAME --photos DIRECTORY: print each measurement; exit 1 if a target is missed."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from bench.harness import BenchmarkConfig

BENCHMARK_NAMES = (
    "calibrate",
    "classic",
    "datasets",
    "gpu",
    "index",
    "quality",
    "search",
    "relabel",
    "ingest",
    "kills",
    "load",
    "page",
    "scale",
    "wide",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("name", nargs="+", choices=BENCHMARK_NAMES)
    parser.add_argument(
        "--photos", type=Path, required=True, help="holds the directories wang, coco and ade"
    )
    parser.add_argument("--keep", type=Path, help="keep what is built here, and resume from it")
    parser.add_argument(
        "--size", type=int, help="photos for gpu, ingest, kills, load, or the larger size for scale"
    )
    parser.add_argument(
        "--against", type=Path, help="for search: the Python of another version to time beside it"
    )
    args = parser.parse_args()

    target_missed = False
    for name in args.name:
        with tempfile.TemporaryDirectory() as temp_directory:
            config = BenchmarkConfig(
                args.photos.resolve(),
                Path(temp_directory),
                args.keep or Path(temp_directory),
                args.size,
                args.against,
            )
            for measurement in importlib.import_module(f"bench.{name}").run_benchmark(config):
                print(f"{name}: {measurement}", flush=True)
                target_missed |= not measurement.meets_target
    return int(target_missed)


if __name__ == "__main__":
    sys.exit(main())
