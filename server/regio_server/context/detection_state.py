"""In-memory state of this server's detection stage, in addition to the state in the store."""

import threading
import time
from collections import deque

RATE_WINDOW_SIZE = 15  # most recent batches that the rate is computed from


class DetectionProgress:
    """Progress of the detection stage for one collection."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # held by the thread that runs the stage
        self.failure = ""
        # Each sample is (time.monotonic(), cumulative photo count).
        self._rate_samples: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW_SIZE)

    def reset_rate(self) -> None:
        self._rate_samples.clear()

    def record_batch(self, photo_count: int) -> None:
        self.failure = ""
        self._rate_samples.append(
            (
                time.monotonic(),
                photo_count + (self._rate_samples[-1][1] if self._rate_samples else 0),
            )
        )

    def estimate_seconds(self, photo_count: int) -> float | None:
        if not (
            self.lock.locked()
            and (samples := list(self._rate_samples))
            and samples[-1][1] > samples[0][1]
        ):
            return None
        return photo_count * (time.monotonic() - samples[0][0]) / (samples[-1][1] - samples[0][1])


class DetectionState:
    def __init__(self) -> None:
        self.schedules_all = False
        self.scheduled_ids: set[int] = set()  # collections to process in the background
        self.last_search_time = float("-inf")  # by time.monotonic
        self._progress_by_id: dict[int, DetectionProgress] = {}

    def is_scheduled(self, collection_id: int) -> bool:
        return self.schedules_all or collection_id in self.scheduled_ids

    def get_progress(self, collection_id: int) -> DetectionProgress:
        return self._progress_by_id.setdefault(collection_id, DetectionProgress())
