"""Running PostgreSQL, which refuses root, under another UID without creating an account."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

NOBODY_UID = 65534

# In a user namespace the process is unprivileged, but still owns root's files.
_UNSHARE_PREFIX = ["unshare", "--user", "--map-user=nobody"]
# Containers forbid user namespaces. There, run as nobody, with CAP_DAC_OVERRIDE for root's paths.
_SETPRIV_PREFIX = [
    *("setpriv", f"--reuid={NOBODY_UID}", f"--regid={NOBODY_UID}", "--clear-groups"),
    *("--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
]


def build_unprivileged_prefix(data_directory: Path) -> list[str]:
    """Return the command prefix for the cluster in `data_directory`, which need not exist yet."""
    if os.geteuid() != 0:
        return []
    if data_directory.exists() and data_directory.stat().st_uid == NOBODY_UID:
        return _SETPRIV_PREFIX
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*_UNSHARE_PREFIX, "true"], check=True, capture_output=True)
        return _UNSHARE_PREFIX
    if data_directory.exists():
        # PostgreSQL checks the ownership of this directory only.
        os.chown(data_directory, NOBODY_UID, NOBODY_UID)
    return _SETPRIV_PREFIX
