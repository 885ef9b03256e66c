"""A process that runs pickled tasks one at a time, and its parent's handle on it.

It is a new interpreter. `multiprocessing` would either fork, which hangs once gRPC has started,
or import the caller's main script again.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

NICENESS = 5  # lower priority than searches and interactive programs
_THREAD_COUNT_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VECLIB_MAXIMUM_THREADS",
)
# A file that exploits a decoder must not gain access to passwords or tokens. So a worker inherits
# only the variables that locate and configure its libraries, or that a public model download needs.
# MALLOC_* is excluded: Dask sets it to release memory eagerly, which doubles `classic`'s run time.
_INHERITED_VARIABLES = re.compile(
    r"HOME|LANG|LOGNAME|PATH|TMPDIR|TZ|USER|PYTHON\w+"
    r"|(CUDA|DYLD|LC|LD|MKL|NUMBA|NVIDIA|OMP|OPENBLAS|OPENCV|ORT|XDG)_\w+"
    r"|HF_(HOME|ENDPOINT|(HUB|XET)_\w+)|HUGGINGFACE_HUB_CACHE"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(?i:(https?|all|no)_proxy)"
)


class WorkerProcess:
    def __init__(self, task_timeout: float) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    __name__,
                    str(child_connection.fileno()),
                    str(task_timeout),
                ],
                stdin=subprocess.PIPE,
                pass_fds=[child_connection.fileno()],
                env=build_worker_environment(),
                process_group=0,  # only the parent receives Ctrl-C, and it shuts down gracefully
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_task(self, task: bytes) -> None:
        """Send a pickled (function, arguments). `receive_result` reports if the process died."""
        with suppress(OSError):
            self._connection.send_bytes(task)

    def receive_result(self) -> bytes | None:
        """Return the pickled (result, exception), or None if the process has died."""
        try:
            return self._connection.recv_bytes()
        except (EOFError, OSError):
            return None

    def kill(self) -> None:
        """Kill the process. Thread-safe."""
        self._process.kill()

    def close(self) -> int:
        """Kill the process, close its pipes and return its exit status."""
        self._process.kill()
        self._process.wait()
        if self._process.stdin:
            self._process.stdin.close()
        self._connection.close()
        return self._process.returncode


def build_worker_environment() -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if _INHERITED_VARIABLES.fullmatch(name)
    }
    overrides = {
        **dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return inherited | overrides


def _serve_tasks(connection: Connection, task_timeout: float) -> None:
    os.nice(NICENESS)
    threading.Thread(target=_exit_on_parent_exit, daemon=True).start()
    # The default action of SIGALRM terminates even native code that never returns to Python.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(EOFError, OSError):
        while True:
            connection.send_bytes(_run_task(connection.recv_bytes(), task_timeout))


def _run_task(task: bytes, task_timeout: float) -> bytes:
    try:
        function, arguments = pickle.loads(task)
        signal.setitimer(signal.ITIMER_REAL, task_timeout)
        return pickle.dumps((function(*arguments), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        error.add_note(f"In the worker: {traceback.format_exc()}")
        try:
            return pickle.dumps((None, error))
        except Exception:
            return pickle.dumps((None, RuntimeError(traceback.format_exc())))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _exit_on_parent_exit() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written, so this returns when the pipe closes
    os._exit(1)


if __name__ == "__main__":
    _serve_tasks(Connection(int(sys.argv[1])), float(sys.argv[2]))
