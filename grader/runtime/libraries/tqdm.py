"""Keep tqdm from starting a thread or a shared lock, so that a process can be forked."""

import importlib
import threading


def adapt() -> None:
    bar = importlib.import_module("tqdm.std").tqdm
    bar.monitor_interval = 0
    bar.set_lock(threading.RLock())
