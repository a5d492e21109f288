"""Telling by its words which of two questions a passage is about. It only ever calls a person."""

import re

LEAST_TELLING_WORDS = 3
"""A passage of another answer takes up a question by so many words that only that question has."""
_PLAIN_WORD = re.compile(
    "about|after|also|answer|because|been|before|between|could|does|each|explain|from|have|into|"
    "more|most|only|other|over|question|same|should|some|than|that|their|them|then|there|these|"
    "they|this|those|todo|very|were|what|when|where|which|while|will|with|would|your"
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n\n|\u3002")


def takes_up(prose: str, subject: str, rather_than: str) -> bool:
    """Tell whether a sentence or paragraph has more of one subject's own words than the other's."""
    wanted, usual = _stems(subject), _stems(rather_than)
    for passage in {*_SENTENCE_END.split(prose), *prose.split("\n\n")}:
        stems = _stems(passage)
        telling = len(stems & (wanted - usual))
        if telling >= LEAST_TELLING_WORDS and telling > len(stems & (usual - wanted)):
            return True
    return False


def _stems(text: str) -> set[str]:
    """Give the beginnings of the words that can tell a subject, so that endings do not matter."""
    words = re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|[^\W\d_]{4,}", text.lower())
    return {word[:5].removesuffix("s") for word in words if not _PLAIN_WORD.fullmatch(word)}
