"""Draft an assignment's checks from a run of its reference. `drafter.py` is the way through."""
