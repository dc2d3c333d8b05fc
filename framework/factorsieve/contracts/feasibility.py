"""Whether any portfolio meets a date's limits, and whose fault a breach is."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from factorsieve.arrays import Floats
from factorsieve.contracts.limits import Limits
from factorsieve.errors import InputError, PluginError
from factorsieve.repairs import record_repair

# The search among sets of names stops after a count and not a time, so that runs repeat.
_NODES = 100
# No weight is larger than this where the mandate sets no bound.
_LARGEST = 100.0


def verify(limits: Limits, weights: Floats) -> None:
    """Record a breach that could not be helped. Raise an error for any other."""
    over = np.flatnonzero(limits.frozen & limits.outside(weights)).tolist()
    for asset in over:
        setting = limits.bound_of(asset, weights[asset] > limits.upper[asset])
        record_repair(f"breach of {_name(setting)}: a frozen position could not be cut")
    if not (broken := limits.broken(weights)):
        return
    turnover = f"max_turnover = {limits.turnover}"
    others = [setting for setting in broken if setting != turnover]
    avoidable = (limits.outside(weights) & ~limits.frozen).any()
    if some_portfolio(limits, [turnover] if others else []) is not None:
        raise _fault(others or broken)
    if not others:
        record_repair("breach of max_turnover: the other limits forced trades beyond it")
        return
    thawed = replace(limits, frozen=np.zeros_like(limits.frozen), turnover=np.inf)
    if not limits.frozen.any() or some_portfolio(thawed) is None:
        raise InputError(
            f"no portfolio of these {len(weights)} assets meets "
            f"{' and '.join(_conflict(thawed))}. Loosen one of them or widen the universe."
        )
    if avoidable:
        raise _fault(broken)
    for setting in broken:
        record_repair(f"breach of {_name(setting)}: frozen positions left no way to meet it")


def some_portfolio(limits: Limits, without: Collection[str] = ()) -> Floats | None:
    """Weights near the holdings that meet every limit but the settings in `without`, if any do."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    count, mandate, held = len(limits.held), limits.mandate, limits.held
    lower, upper = limits.lower.clip(-_LARGEST), limits.upper.clip(None, _LARGEST)
    for i in range(count if without else 0):
        lower[i] = -_LARGEST if limits.bound_of(i, False) in without else lower[i]
        upper[i] = _LARGEST if limits.bound_of(i, True) in without else upper[i]
    lower, upper = np.where(limits.frozen, held, lower), np.where(limits.frozen, held, upper)
    # The variables are the weights, their sizes, the sizes of the trades, and whether each is held.
    one, ones, inf = sparse.eye_array(count), np.ones((1, count)), np.inf
    reach = np.maximum(upper, -lower)
    blocks: list[tuple[list[Any], Any, Any]] = [
        ([one, -one, None, None], -inf, 0),
        ([one, one, None, None], 0, inf),
        ([one, None, -one, None], -inf, held),
        ([one, None, one, None], held, inf),
        ([None, one, None, sparse.diags_array(-reach)], -inf, 0),
    ]
    blocks += [
        ([t.values[None] / t.scale, None, None, None], t.low / t.scale, t.high / t.scale)
        for t in limits.totals
        if t.limit not in without
    ]
    for place, (setting, high) in enumerate(_sums(limits).items(), start=1):
        if high < inf and setting not in without:
            blocks.append(([ones if i == place else None for i in range(4)], -inf, high))
    rows = [[b if b is None else sparse.coo_array(b) for b in row] for row, _, _ in blocks]
    heights = [next(b.shape[0] for b in row if b is not None) for row in rows]
    least, most = (
        np.concatenate([np.broadcast_to(end, n) for end, n in zip(ends, heights, strict=True)])
        for ends in list(zip(*blocks, strict=True))[1:]
    )
    counted = mandate.max_positions and f"max_positions = {mandate.max_positions}" not in without
    found = milp(
        np.repeat([0.0, 0, 1, 0], count),
        constraints=LinearConstraint(sparse.block_array(rows), least, most),
        bounds=Bounds(
            np.r_[lower, np.zeros(3 * count)], np.r_[upper, np.repeat([inf, inf, 1], count)]
        ),
        integrality=np.repeat([0, 0, 0, bool(counted)], count),
        options={"node_limit": _NODES, "mip_rel_gap": 0.5},
    )
    if found.x is None:
        return None
    return np.asarray(found.x[:count] * (found.x[-count:] > 0.5 if counted else 1))


def _sums(limits: Limits) -> dict[str, float]:
    mandate = limits.mandate
    return {
        f"gross = {mandate.gross}": mandate.gross or np.inf,
        f"max_turnover = {limits.turnover}": limits.turnover,
        f"max_positions = {mandate.max_positions}": mandate.max_positions or np.inf,
    }


def _conflict(limits: Limits) -> list[str]:
    """Settings that cannot hold together, none of which can be spared."""
    settings = [t.limit for t in limits.totals if t.name == "net"]
    for above, bounds in (False, limits.lower), (True, limits.upper):
        settings += [
            limits.bound_of(i, above) for i in np.flatnonzero(np.isfinite(bounds)).tolist()
        ]
    settings += [setting for setting, high in _sums(limits).items() if high < np.inf]
    settings = list(dict.fromkeys(settings + [t.limit for t in limits.totals]))
    spared: list[str] = []
    for setting in reversed(settings):
        if some_portfolio(limits, [*spared, setting]) is None:
            spared.append(setting)
    return [setting for setting in settings if setting not in spared]


def _fault(settings: list[str]) -> PluginError:
    return PluginError(
        f"its weights break {' and '.join(settings)}, which could have been met. "
        "Keep within inputs.limits, or use the trader 'optimise'."
    )


def _name(setting: str) -> str:
    return setting if setting.startswith("exposure") else setting.split(" = ")[0]
