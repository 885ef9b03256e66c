"""A watchdog for child processes that must not outlive their parent, however it exits."""

from pathlib import Path

DISARM_MESSAGE = b"dismissed\n"

# The watchdog reads a pipe from the parent. EOF without a line means that the parent has died.
_WATCHDOG_SCRIPT = """
exec 9<&0 </dev/null
( (read -r _ <&9 || { kill -INT $$; rm -rf "$0"; }) >/dev/null 2>&1 & )
exec "$@" 9<&-
"""


def wrap_with_watchdog(command: list[str], cleanup_path: Path) -> list[str]:
    """Wrap `command` so that it gets SIGINT, and `cleanup_path` is deleted, if the parent dies.

    Start it in a new session, with a pipe as stdin. Write DISARM_MESSAGE to the pipe at the end.
    """
    return ["/bin/sh", "-c", _WATCHDOG_SCRIPT, str(cleanup_path.absolute()), *command]
