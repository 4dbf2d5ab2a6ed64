import numpy as np
import pandas as pd
import polars as pl
import pytest


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    """Makes a data frame of either library from rows and the names of their columns."""
    if request.param == "pandas":
        return lambda rows, names: pd.DataFrame(rows, columns=list(names))
    return lambda rows, names: pl.DataFrame(np.asarray(rows), schema=list(names), orient="row")
