"""A combiner: it weights the members of an ensemble."""

import pandas as pd

from factorsieve import Combiner, hookimpl, record_repair


class Method(Combiner):
    """Weights in inverse proportion to the members' volatility."""

    warm_up: int = 12
    """Weights are equal until there are this many periods."""

    def combine(self, returns: pd.DataFrame) -> "pd.Series[float]":
        # `returns` is dates × members, and has no rows at the first decision.
        equal = pd.Series(1 / returns.shape[1], returns.columns)
        if len(returns) < self.warm_up:
            return equal
        volatility = returns.std()
        if volatility.min() < 1e-12:
            record_repair("a member was constant, so the weights are equal")
            return equal
        return 1 / volatility / float((1 / volatility).sum())


@hookimpl
def factorsieve_combiners() -> dict[str, type]:
    return {"NAME": Method}
