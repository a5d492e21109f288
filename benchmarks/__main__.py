"""One run of every comparison. It prints Markdown, and exits with 1 if a target is missed."""

import argparse
import compileall
import os
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import commands, parts, table
from benchmarks.courses import ROOT
from grader.grading.parallel import cores

# Those with tables of their own come last.
PARTS = {**parts.PARTS, "commands": commands.time_commands}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--students", type=int, default=60, help="the size of a class")
    parser.add_argument("--sample", type=int, default=2, help="notebooks that nbgrader grades")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="their folder")
    options = parser.parse_args()
    if options.students < 8 or options.sample < 1:
        parser.error("give at least 8 students, and a sample of 1 or more")
    if unknown := sorted({*options.parts} - {*PARTS}):
        parser.error(f"there is no part {unknown[0]}: choose from {', '.join(PARTS)}")
    setup = parts.Setup(options.students, options.sample, options.peers)
    compileall.compile_dir(ROOT / "grader", quiet=2)
    print(f"{cores()} cores, Python {platform.python_version()},", end=" ")
    print(f"scikit-learn {version('scikit-learn')}, load {os.getloadavg()[0]:.1f} at the start")
    if not options.parts or parts.PARTS.keys() & options.parts:
        table.costs_heading()
    targets, took = [], []
    for name in (name for name in PARTS if name in (options.parts or PARTS)):
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
            targets += PARTS[name](setup, Path(folder))
        took.append(f"{name} {time.perf_counter() - started:.0f} s")
    table.heading("Target", "Measured", "Met")
    for asked, measured, met in targets:
        table.row(asked, measured, "yes" if met else "NO")
    print(f"\nThe parts took: {', '.join(took)}.")
    return 0 if all(met for *_, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
