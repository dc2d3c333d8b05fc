"""Stands in for the returns that a series lacks, so that its moments stay what they are."""

import numpy as np

from factorsieve import Bools, Floats

_ROWS = 180  # the latest periods of a series that are regressed on the others
_FREE_INTERCEPT = 1e4  # its prior variance, so large that it is not shrunk


def backfilled(returns: Floats, prior_periods: float) -> Floats:
    """Dates × series with no gaps, by Stambaugh's (1997) regressions of shorter series on longer.

    A missing return is what the longer series imply, plus one of the series' own residuals, so it
    keeps its variance, its correlations and its persistence. Of its own premium it gets the share
    n/(n + `prior_periods`), since n periods must not pass for a long record.
    """
    filled, known = returns.copy(), np.isfinite(returns)
    counts, scaled = known.sum(axis=0), np.empty(returns.shape)
    for done, column in enumerate(np.argsort(-counts, kind="stable")):
        series, seen = filled[:, column], known[:, column]
        if not seen.all():
            implied, residuals = _regression(scaled[:, :done], series, seen)
            premium = np.mean(series[seen] - implied[seen])
            share = counts[column] / (counts[column] + prior_periods)
            # Back and forth through the residuals, so that neighbours stay neighbours.
            noise = np.resize(np.append(residuals, residuals[::-1]), (~seen).sum())[::-1]
            series[~seen] = implied[~seen] + share * premium + noise
        scaled[:, done] = series / series.std() if series.std() > 1e-12 else 0
    return filled


def _regression(others: Floats, series: Floats, seen: Bools) -> tuple[Floats, Floats]:
    """What `others` imply on every date, by ridge; and residuals with the variance that is left."""
    from scipy.linalg.lapack import dtrtri

    rows = np.flatnonzero(seen)[-_ROWS:]
    x, y = others[rows], series[rows] - series[rows].mean()
    x -= x.mean(axis=0)
    # The penalty is that of a prior under which the others explain two thirds of the variance.
    kernel = x @ x.T + _FREE_INTERCEPT + max(1, x.shape[1]) / 2 * np.eye(len(rows))
    root = dtrtri(np.linalg.cholesky(kernel), lower=1)[0]
    dual = root @ y @ root
    left_out = dual / np.einsum("ij,ij->j", root, root)
    left_out -= left_out.mean()
    unexplained = max(y.var() - np.var(y - left_out), 0)
    return others @ (dual @ x), left_out * np.sqrt(unexplained / (left_out.var() or 1))
