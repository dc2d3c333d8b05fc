"""The trades that reach the last portfolio decided."""

import pandas as pd

from factorsieve import Result
from factorsieve.results import last_trades
from factorsieve_adapters.reading import GivenHoldings, read_weights


def next_trades(result: Result, holdings: "GivenHoldings | None" = None) -> pd.DataFrame:
    """The table of `factorsieve.results.last_trades`, from holdings in any form."""
    return last_trades(result, None if holdings is None else read_weights(holdings))
