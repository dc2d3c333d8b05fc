"""The 37 features of quantile boosting, each from returns up to its own row."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from factorsieve import Floats, Ints

LAGS = (1, 3, 5, 10)
ROLLING = (3, 5, 10, 20)
Z_SCORES = (30, 60, 90)
PEER_LAGS = (1, 3, 5)
PEERS = 3
REACH = max(Z_SCORES)
"""The most rows that a feature reads."""


class Peers(NamedTuple):
    """Each factor's most correlated others, and the signs of those correlations: K × peers."""

    positions: Ints
    signs: Floats

    @staticmethod
    def of(history: Floats) -> "Peers":
        centred = history - history.mean(axis=0)
        norms = np.linalg.norm(centred, axis=0)
        unit = centred / np.where(norms > 0, norms, np.inf)
        correlation = unit.T @ unit
        strength = np.abs(correlation) - 2 * np.eye(len(correlation))
        positions = np.argsort(-strength, axis=1, kind="stable")[:, : min(PEERS, len(strength) - 1)]
        return Peers(positions, np.sign(np.take_along_axis(correlation, positions, axis=1)))


def features(history: Floats, peers: Peers, rows: slice = slice(None)) -> Floats:
    """Periods × factors × 37. Row t predicts period t + 1, so lag 1 is the return of t.

    A feature that is undefined or infinite is NaN, which LightGBM treats as missing.
    """
    padded = np.vstack([np.full((REACH - 1, history.shape[1]), np.nan), history])
    past = sliding_window_view(padded, REACH, axis=0)[rows]
    latest = past[..., -1]
    means = {n: past[..., -n:].mean(axis=-1) for n in (*ROLLING, *Z_SCORES)}
    deviations = {n: past[..., -n:].std(axis=-1, ddof=1) for n in means}

    columns = [past[..., -lag] for lag in LAGS]
    for n in ROLLING:
        columns += [means[n], deviations[n], past[..., -n:].min(-1), past[..., -n:].max(-1)]
    with np.errstate(all="ignore"):
        columns += [latest / past[..., -1 - lag] - 1 for lag in LAGS]
        columns += [(latest - means[n]) / deviations[n] for n in Z_SCORES]
    columns.append(means[5] - means[20])
    for positions, signs in zip(peers.positions.T, peers.signs.T, strict=True):
        columns += [past[..., -lag][:, positions] * signs for lag in PEER_LAGS]
    absent_peers = PEERS - peers.positions.shape[1]
    columns += [np.full(latest.shape, np.nan)] * (absent_peers * len(PEER_LAGS))
    table = np.stack(columns, axis=-1)
    return np.where(np.isfinite(table), table, np.nan)
