"""Read Polars tables as pandas tables, so that `expect` can compare them."""

import importlib
from typing import Any

polars: Any = importlib.import_module("polars")


def contents(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, polars.LazyFrame):
        value = value.collect()
    if isinstance(value, polars.DataFrame):
        return pd.DataFrame({column.name: contents(column) for column in value})
    if not isinstance(value, polars.Series):
        return None
    # Polars' own `to_pandas` needs PyArrow.
    entries = value.to_numpy() if value.dtype.is_numeric() else value.to_list()
    return pd.Series(entries, name=value.name or None)


def has_arbitrary_order(value: Any) -> bool:
    """Tell a result of `group_by`, whose rows come in another order at every run."""
    table = value.collect() if isinstance(value, polars.LazyFrame) else value
    if not isinstance(table, polars.DataFrame) or table.width < 2 or table.dtypes[0].is_float():
        return False
    return not any(column.flags["SORTED_ASC"] or column.flags["SORTED_DESC"] for column in table)
