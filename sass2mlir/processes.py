"""Child processes that never outlive the command."""

import multiprocessing
import os
import signal
import threading


def follow_parent() -> None:
    """Ctrl-C is the parent's to handle, and a parent that is killed cannot tell its children to stop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
