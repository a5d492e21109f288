"""Times this grader against nbgrader and otter-grader. Run `python -m benchmarks`."""
