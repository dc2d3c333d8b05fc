"""Stands in for the returns that a series lacks, so that its moments stay what they are."""

import numpy as np

from factorsieve import Bools, Floats

_ROWS = 250  # the latest periods of a series that are regressed on the others
_FREE_INTERCEPT = 1e4  # its prior variance, so large that it is not shrunk


def backfilled(returns: Floats, prior_periods: float) -> Floats:
    """Dates × series with no gaps, by Stambaugh's (1997) regressions of shorter series on longer.

    A missing return is what the longer series imply, plus one of the series' own residuals, so it
    keeps its variance, its correlations and its persistence. Of its own premium it gets the share
    n/(n + `prior_periods`), since n periods must not pass for a long record.
    """
    filled, known = returns.copy(), np.isfinite(returns)
    counts = known.sum(axis=0)
    done = counts == len(returns)
    for column in np.argsort(-counts, kind="stable")[done.sum() :]:
        seen = known[:, column]
        implied, residuals = _regression(filled[:, done], returns[:, column], seen)
        premium = np.mean(returns[seen, column] - implied[seen])
        share = counts[column] / (counts[column] + prior_periods)
        # Back and forth through the residuals, so that neighbours stay neighbours.
        noise = np.resize(np.append(residuals, residuals[::-1]), (~seen).sum())[::-1]
        filled[~seen, column] = implied[~seen] + share * premium + noise
        done[column] = True
    return filled


def _regression(others: Floats, series: Floats, seen: Bools) -> tuple[Floats, Floats]:
    """What `others` imply on every date, by ridge; and residuals with the variance that is left."""
    rows = np.flatnonzero(seen)[-_ROWS:]
    x, y = others[rows] - others[rows].mean(axis=0), series[rows] - series[rows].mean()
    scales = others.std(axis=0)
    scales = np.where(scales > 1e-12, scales, np.inf)
    x /= scales
    # The penalty is that of a prior under which the others explain two thirds of the variance.
    penalty = max(1, x.shape[1]) / 2
    inverse = np.linalg.inv(x @ x.T + _FREE_INTERCEPT + penalty * np.eye(len(rows)))
    dual = inverse @ y
    left_out = dual / np.diag(inverse)
    left_out -= left_out.mean()
    unexplained = max(y.var() - np.var(y - left_out), 0)
    residuals = left_out * np.sqrt(unexplained / (left_out.var() or 1))
    return others @ (dual @ x / scales), residuals
