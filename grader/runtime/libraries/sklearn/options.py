"""The options of other libraries that reach into a call's result or into its warnings.

They are in no description, so an entry that they could affect is made and used only under the
usual ones.
"""

import operator
import sys

import numpy as np

_PRINTING = np.get_printoptions()
_TYPES_OF_COLUMNS = ("future.", "mode.string_storage", "mode.copy_on_write", "mode.use_inf_as_na")
_is_about_columns = operator.methodcaller("startswith", _TYPES_OF_COLUMNS)


def is_worded_as_usual(warning: str) -> bool:
    """Tell whether any array that a warning quotes is printed in NumPy's usual way."""
    return "[" not in warning or np.get_printoptions() == _PRINTING


def builds_frames_as_usual() -> bool:
    # Nothing public gives an option's default, or reads a deprecated one without a warning.
    if (config := sys.modules.get("pandas._config.config")) is None:
        return True
    try:
        options = config._registered_options
        for name in filter(_is_about_columns, options):
            section, _, key = name.partition(".")
            if config._global_config[section][key] != options[name].defval:
                return False
    except (AttributeError, KeyError):  # A later pandas keeps them elsewhere.
        return False
    return True
