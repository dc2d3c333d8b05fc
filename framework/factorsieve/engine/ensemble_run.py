"""An ensemble's way from its members' holdings to its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.contracts.weights import keep_largest, scale_to_gross
from factorsieve.engine.account import Account, Positions
from factorsieve.engine.record import Record
from factorsieve.engine.strategy import BENCHMARK, Ensemble
from factorsieve.repairs import record_repair
from factorsieve.work.calls import Caller


@dataclass
class EnsembleRun:
    """An ensemble in progress. On each date its members decide first."""

    ensemble: Ensemble
    account: Account
    caller: Caller
    accounts: Mapping[str, Account]
    """The accounts of its members, but for the benchmark."""
    position_limit: int | None
    shares: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.members = pd.Index(self.ensemble.members, dtype=object)
        self.record = Record(self.account.exchange.market.dates, self.members)
        self._ruined = np.zeros(len(self.members), dtype=bool)

    def decide(self, t: int) -> Positions:
        """The members' positions on date t, weighted, netted and limited."""
        shares = self.shares[t] = self._combine(t)
        self._keep_record(t)
        held = [self._positions(member) for member in self.members]
        codes = np.concatenate([each.codes for each in held])
        weights = np.concatenate([s * each.weights for s, each in zip(shares, held, strict=True)])
        netted = Positions.netted(codes, weights)
        if self.position_limit is None:
            return netted
        # The benchmark keeps its share, and takes one of the places.
        benchmark = self.account.exchange.benchmark
        stocks = netted.codes != benchmark
        places = self.position_limit - int((~stocks).sum())
        kept = keep_largest(netted.weights[stocks], places)
        netted.weights[stocks] = scale_to_gross(kept, np.abs(weights[codes != benchmark]).sum())
        return Positions.netted(*netted)

    def _combine(self, t: int) -> Floats:
        shares = np.zeros(len(self.members))
        solvent = ~self._ruined
        with self.caller.on(self.account.exchange.market.dates[t]):
            record_repair("a ruined member was left out", self._ruined.sum())
            if solvent.any():
                answer = self.ensemble.combiner.combine(self.record.table().loc[:, solvent])
                values = finite_values(answer, pd.Series, "the member weights")
                order = positions_of(self.members[solvent], answer.index, "the member weights")
                shares[solvent] = values[order]
        return shares

    def _positions(self, member: str) -> Positions:
        if member == BENCHMARK:
            return Positions(np.array([self.account.exchange.benchmark]), np.ones(1))
        return self.accounts[member].bookings[-1].positions

    def _keep_record(self, t: int) -> None:
        """What each member goes on to earn. The combiner first sees it on the next date."""
        exchange = self.account.exchange
        if not exchange.pays_after(t):
            return
        total = np.empty(len(self.members))
        for i, member in enumerate(self.members):
            if member == BENCHMARK:
                total[i] = exchange.next_returns(t, self._positions(member).codes)[0][0]
            else:
                total[i] = self.accounts[member].bookings[-1].gross
                self._ruined[i] = self.accounts[member].ruined
        self.record.append(t + 1, total - exchange.market.risk_free[t + 1])
