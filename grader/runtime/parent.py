"""The warm parent: it imports the scientific stack once, and forks a process for each run."""

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback

import psutil

from grader.runtime.folder import remove_tree
from grader.runtime.forking import fork_on_request
from grader.runtime.session import Session


def serve_forks(control_fd: int, scratch: str, modules: list[str], for_many: bool) -> None:
    from grader.runtime.confine import adopt_orphans

    own = os.getpid()
    try:
        adopt_orphans()
        session = Session(modules)
        gc.freeze()  # To search all that was imported for garbage would take half a second.
        if for_many:
            session.warm_up()
            gc.collect()
        gc.freeze()
        gc.enable()
        channel = fork_on_request(socket.socket(fileno=control_fd))
        if channel is not None:
            session.serve(channel, channel)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        if os.getpid() != own:
            os._exit(1)
        # The grader has finished, or was killed.
        remove_tree(scratch)
        os._exit(0)  # The grader waits, and to unload the libraries would take half a second.


def serve_one(modules: list[str], grader_pid: int) -> None:
    """The same service without fork: requests on standard input, replies on standard output."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    watcher = threading.Thread(target=_end_with_the_grader, args=[grader_pid], daemon=True)
    session = Session(modules)
    gc.enable()
    session.serve(requests, replies, when_confined=watcher.start)


def _end_with_the_grader(pid: int) -> None:
    """A grader that is killed cannot stop an endless loop."""
    if sys.platform == "win32":
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(pid).wait()
        os._exit(1)
    else:
        while os.getppid() == pid:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)
