"""Which mandate and which trader a strategy or an ensemble gets."""

from collections.abc import Sequence
from typing import Any

from factorsieve.contracts.kinds import Allocator
from factorsieve.contracts.mandate import Mandate
from factorsieve.contracts.registry import installed
from factorsieve.contracts.trading import Trader
from factorsieve.engine.account import Account
from factorsieve.engine.desk import Desk
from factorsieve.engine.strategy import BENCHMARK, Ensemble, Strategy
from factorsieve.work.calls import Caller


def strategy_desk(strategy: Strategy, account: Account, caller: Caller) -> Desk:
    """The trader that it names; or the allocator's own; or, for a mandate, the optimising one."""
    allocator, given = strategy.allocator, strategy.mandate
    traders: tuple[Trader | Allocator, ...] = (allocator,) if allocator.minds_holdings else ()
    if strategy.trader:
        traders = (strategy.trader,)
    elif given and not traders:
        traders = (_optimiser(),)
    elif given and not allocator.keeps_mandate:
        # The allocator has weighed the costs already.
        traders = allocator, _optimiser(cost_multiplier=0)
    return Desk(account, traders, caller, allocator.limits(given), given, allocator)


def ensemble_desk(
    ensemble: Ensemble, members: Sequence[Mandate], account: Account, caller: Caller
) -> Desk:
    """Its own limits and its members', through the optimising trader if there are any."""
    inherited = Mandate.shared_by(members) if members else {}
    if members and BENCHMARK in ensemble.members:
        # The index is one more member for the totals, and is exempt from limits on single stocks.
        kept = "max_positions", "max_weight", "min_weight", "max_turnover"
        totals = Mandate.shared_by([*members, Mandate(long_only=True, gross=1)])
        inherited = totals | {name: inherited.get(name) for name in kept}
    if ensemble.max_positions != "members":
        inherited["max_positions"] = ensemble.max_positions
    if ensemble.mandate and inherited.get("net") == "free":
        del inherited["net"]  # so that long_only still means fully invested
    mandate = (ensemble.mandate or Mandate()).filled(**inherited)
    is_free = mandate in (Mandate(), Mandate(net="free"))
    trader = ensemble.trader or (None if is_free else _optimiser())
    return Desk(account, (trader,) if trader else (), caller, mandate, ensemble.mandate)


def _optimiser(**parameters: Any) -> Trader:
    trader: Trader = installed().resolve("trader", "optimise")(**parameters)
    return trader
