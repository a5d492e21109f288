"""Point libraries at the data sets and models that a course supplies in place of downloads."""

import os
from collections.abc import Collection
from typing import NamedTuple

LIBRARY_DATA = "library_data"
"""The folder among an assignment's data that holds a copy of each library's cache."""


class _Cache(NamedTuple):
    folder: str
    variable: str
    """The environment variable that tells the library of the folder."""
    usual_place: str
    modules: tuple[str, ...]


_CACHES = (
    _Cache("scikit-learn", "SCIKIT_LEARN_DATA", "~/scikit_learn_data", ("sklearn",)),
    _Cache("seaborn", "SEABORN_DATA", "~/.cache/seaborn", ("seaborn",)),
    _Cache("nltk", "NLTK_DATA", "~/nltk_data", ("nltk",)),
    _Cache(
        "huggingface",
        "HF_HOME",
        "~/.cache/huggingface",
        ("huggingface_hub", "transformers", "datasets", "sentence_transformers", "tokenizers"),
    ),
    _Cache("torch", "TORCH_HOME", "~/.cache/torch", ("torchvision", "torchaudio", "torch")),
)


def library_variables(folder: str, known_as: str = "") -> dict[str, str]:
    """Give the environment variables for the caches in a notebook's folder, or its other path."""
    return {
        each.variable: os.path.join(known_as or folder, LIBRARY_DATA, each.folder)
        for each in _CACHES
        if os.path.isdir(os.path.join(folder, LIBRARY_DATA, each.folder))
    }


def how_to_supply(modules: Collection[str], data: str, path: str) -> str:
    """Say how to supply what these modules download. The data's folder is `data`, at `path`."""
    tops = {name.partition(".")[0] for name in modules}
    lines = [
        f"  {each.variable}={path}/{LIBRARY_DATA}/{each.folder}  (in place of {each.usual_place})"
        for each in _CACHES
        if not tops.isdisjoint(each.modules)
    ]
    closed = "Notebooks are graded without the network and without your home folder."
    if not lines:
        return f"{closed} Put what it needs in {data}, and open it by its name."
    return "\n".join(
        [
            f"{closed} A file that it opens by name belongs in {data}. For a library's own data "
            "set or model, run that line once in Python with this set, and it is saved there:",
            *lines,
        ]
    )
