"""Running and waiting for real processes."""

import os
import sys
import time

import psutil

REGIO_COMMAND = [sys.executable, "-c", "from regio.cli import main; main()"]
# Root bypasses file permissions. Without these capabilities it owns its files, but modes apply.
_SETPRIV_COMMAND = ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]
UNPRIVILEGED_PREFIX = _SETPRIV_COMMAND if os.geteuid() == 0 else []


def wait_until(condition, timeout_seconds=60):
    """Poll `condition()` for up to `timeout_seconds` and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.03)
    return value


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
