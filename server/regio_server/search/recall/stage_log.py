"""Photo counts and timings of each search stage, for `--explain`."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class StageTiming:
    name: str
    source: str
    photos: int  # the number passed to the next stage
    seconds: float


class StageLog(list[StageTiming]):
    def __init__(self) -> None:
        super().__init__()
        self._start_time = time.perf_counter()

    def record_stage(self, name: str, source: str, photo_count: int) -> None:
        """Record a stage, timed from the end of the previous one."""
        start_time, self._start_time = self._start_time, time.perf_counter()
        self.append(StageTiming(name, source, photo_count, self._start_time - start_time))
