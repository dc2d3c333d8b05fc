"""A selector: it chooses κ, the number of factors to keep."""

import pandas as pd

from factorsieve import Selector, hookimpl


class Method(Selector):
    """The κ with the highest mean return of late."""

    lookback: int = 24
    """The periods that are scored. Until there are so many, every factor is kept."""

    def select(self, record: pd.DataFrame, previous: None) -> tuple[int, None]:
        # `record` is dates × κ. The second value returned comes back next time as `previous`.
        if len(record) < self.lookback:
            return int(record.columns[-1]), None
        best = record.tail(self.lookback).to_numpy().mean(axis=0).argmax()
        return int(record.columns[best]), None


@hookimpl
def factorsieve_selectors() -> dict[str, type]:
    return {"NAME": Method}
