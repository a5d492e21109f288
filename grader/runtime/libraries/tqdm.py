"""Progress bars that leave no thread or shared lock behind, so that a process can be forked."""

import importlib
import threading


def adapt() -> None:
    bar = importlib.import_module("tqdm.std").tqdm
    bar.monitor_interval = 0
    bar.set_lock(threading.RLock())
