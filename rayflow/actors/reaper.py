"""A process that clears away the private Ray when its driver has been killed.

Ray's own processes end with the driver, but two of them first spend a minute trying to report that, and its
folder stays. This file is run as a script, with the driver's id, the raylet's and the folder.
"""

import contextlib
import shutil
import sys
import time

import psutil

_POLL_SECONDS = 0.5


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main(driver_id: str, raylet_id: str, folder: str) -> None:
    """Wait for the driver to end, then end what the raylet had started."""
    family: set[psutil.Process] = set()
    with contextlib.suppress(psutil.NoSuchProcess):
        driver, raylet = psutil.Process(int(driver_id)), psutil.Process(int(raylet_id))
        while _is_alive(driver):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = set(filter(_is_alive, family)) | set(raylet.children())
            time.sleep(_POLL_SECONDS)
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()  # psutil first checks that the id has not gone to another process.
    psutil.wait_procs(list(family), timeout=1)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
