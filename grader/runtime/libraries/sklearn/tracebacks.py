"""Keeping the cache out of tracebacks, which a search quotes in its warnings and errors."""

_HIDDEN = (f"{__package__}.", "sklearn.utils.parallel")
"""A call passes through other lines of these with the cache than without it."""


def hide_the_cache(error: BaseException) -> None:
    kept, entry = [], error.__traceback__
    while entry:
        if not str(entry.tb_frame.f_globals.get("__name__")).startswith(_HIDDEN):
            kept.append(entry)
        entry = entry.tb_next
    for each in reversed(kept):
        each.tb_next, entry = entry, each
    error.__traceback__ = entry
