"""Writes the benchmark's assignments and classes into a folder, to profile `grader grade` on."""

import argparse
from pathlib import Path

from benchmarks import everyday, one_cell, pytorch, svm_kfold
from benchmarks.courses import ROOT, write_class
from grader.model.assignment import load_assignment


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.write", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, which becomes the course")
    parser.add_argument("--students", type=int, default=60, help="the size of a class")
    options = parser.parse_args()
    numbers, svm = range(options.students), load_assignment(ROOT, "svm-kfold").reference
    for each in (one_cell, everyday, pytorch):
        each.write(options.folder)
    classes = {
        "one-cell": one_cell.students(numbers),
        "everyday": everyday.students(numbers),
        "everyday-own-settings": everyday.students(numbers, own_settings=True),
        "pytorch": pytorch.students(numbers),
        "svm-kfold": svm_kfold.students(svm, numbers),
        "svm-kfold-shuffling": svm_kfold.students(svm, numbers, shuffling=True),
    }
    for name, notebooks in classes.items():
        print(write_class(notebooks, options.folder / "classes" / name))


if __name__ == "__main__":
    main()
