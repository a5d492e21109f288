"""Keep a notebook's clock readings from seeing the fit cache.

Code that reads a clock gets no more hits, so all that it times is real. Times that a library only
reports, such as those of `%%time` and `cv_results_`, include what each hit once took: many
notebooks ask for them, and would otherwise lose the cache for their slowest cell.
"""

import importlib
import re
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace

_CLOCK = re.compile(
    r"""
    \btime\.time\b | \btime\(\) | \bfrom\ +time\ +import\b.*\btime\b
    | \b(perf_counter|process_time|thread_time|clock_gettime)(_ns)?\b
    | \btime\.monotonic | \bmonotonic\(\) | \b(time|monotonic)_ns\b
    | \b(timeit|default_timer|getrusage|cpu_times|cProfile|l?prun)\b | \bos\.times\b
    | \.(utc)?now\b | \.today\(\) | ["']now["'] | Timer\(
    """,
    re.VERBOSE,
)
_REPORTERS = ("sklearn.model_selection.", "IPython.core.magics.execution", "IPython.utils.timing")


def reads_a_clock(source: str) -> bool:
    """Tell whether code names a clock. A false alarm costs only speed, so its text is enough."""
    return bool(_CLOCK.search(source))


def add_to_reported_times(saved_seconds: Callable[[], float]) -> None:
    """Put forward the clocks of scikit-learn's searches and of `%time` by what hits have saved."""
    # Some versions of IPython load their magics only when one is first used.
    importlib.import_module("IPython.core.magics.execution")

    real_cpu_times = importlib.import_module("IPython.utils.timing").clock2

    def cpu_times() -> tuple[float, float]:
        user, system = real_cpu_times()
        return user + saved_seconds(), system

    def ahead(clock: Callable[[], float]) -> Callable[[], float]:
        return lambda: clock() + saved_seconds()

    clocks = {"time": ahead(time.time), "perf_counter": ahead(time.perf_counter)}
    reporters = [vars(each) for name, each in sys.modules.items() if name.startswith(_REPORTERS)]
    for namespace in reporters:
        if namespace.get("time") is time:
            namespace["time"] = SimpleNamespace(**vars(time) | clocks)
        if namespace.get("clock2") is real_cpu_times:
            namespace["clock2"] = cpu_times
