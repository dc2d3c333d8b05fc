"""Today's orders, from a strategy and what its owner really holds."""

from factorsieve.orders.deciding import decide, trades_from
from factorsieve.orders.decision import DECISION_FILES, Decision

__all__ = ["DECISION_FILES", "Decision", "decide", "trades_from"]
