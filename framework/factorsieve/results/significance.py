"""Ledoit and Wolf's tests for a difference in Sharpe ratio (2008) or in variance (2011).

Both use a studentised circular block bootstrap, so they hold for returns that are heavy-tailed,
correlated with each other and dependent over time. Arrays here are periods × samples × 2.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple, get_args

import numpy as np

from factorsieve.arrays import Floats
from factorsieve.errors import InputError, suggest

Statistic = Literal["variance", "sharpe"]
BLOCK_SIZES = (1, 3, 6, 10)
SHORTEST = 24
_MOST_DRAWS = 3_000_000


class Difference(NamedTuple):
    """The first series' statistic less the second's: log variance, or Sharpe ratio per period."""

    estimate: float
    low: float
    high: float
    """The ends of the 95% interval."""
    p_value: float
    """Two-sided, for the hypothesis of no difference."""
    block_size: int


def difference(
    first: Floats,
    second: Floats | None,
    statistic: Statistic,
    rng: np.random.Generator,
    *,
    block_sizes: Sequence[int] = BLOCK_SIZES,
    resamples: int = 4999,
    drawn: dict[int, Floats] | None = None,
) -> Difference:
    """Test two series of excess returns, with the block size calibrated among `block_sizes`.

    With `second` None, the first's own statistic is tested against zero. Everything is NaN for
    a series that is constant or shorter than 24 periods. Tests of one length that are given the
    same `drawn` share their resamples.
    """
    if statistic not in get_args(Statistic):
        raise InputError(
            f"{statistic!r} cannot be tested. {suggest(statistic, get_args(Statistic))}"
        )
    pair = np.column_stack([first] if second is None else [first, second])[:, None]
    if len(pair) < SHORTEST or np.ptp(pair, axis=0).min() < 1e-12:
        return Difference(np.nan, np.nan, np.nan, np.nan, 0)
    estimate, error = (float(each[0]) for each in _studentise(pair, statistic))
    if error < 1e-9:  # one series is a multiple of the other
        return Difference(estimate, estimate, estimate, float(abs(estimate) < 1e-9), 0)
    sizes = [size for size in block_sizes if size <= len(pair) // 4] or [1]
    size = sizes[0] if len(sizes) == 1 else _calibrate(pair, estimate, statistic, sizes, rng)
    drawn = {} if drawn is None else drawn
    if size not in drawn:
        drawn[size] = _resampled(len(pair), size, resamples, rng)
    distances = _bootstrap(pair, statistic, size, drawn[size])[:, 0]
    reach = error * float(np.quantile(distances, 0.95, method="higher"))
    p_value = (int(np.sum(distances >= abs(estimate) / error)) + 1) / (resamples + 1)
    if statistic == "variance" and _volatility_persists(pair[:, 0]):
        slow_reach, slow_p_value = _low_frequency_test(pair, estimate)
        reach, p_value = max(reach, slow_reach), max(p_value, slow_p_value)
    return Difference(estimate, estimate - reach, estimate + reach, p_value, size)


def standard_error(series: Floats) -> float:
    """Of the mean of a series that may depend on its own past. NaN under 24 periods."""
    if len(series) < SHORTEST:
        return np.nan
    return math.sqrt(_long_run_variance((series - series.mean())[:, None])[0] / (len(series) - 1))


def quick_block_size(periods: int) -> int:
    """The cube root of the number of periods, the usual rate, in place of a calibrated size."""
    return round(math.cbrt(periods))


def quick_resamples(periods: int) -> int:
    """4,999, or as few as 499 for a series so long that they would be slow."""
    return int(np.clip(_MOST_DRAWS // periods // 500, 1, 10)) * 500 - 1


def quick_difference(first: Floats, second: Floats | None, statistic: Statistic) -> Difference:
    """Ledoit and Wolf's test, with the quick block size and resamples, and a fixed seed."""
    periods, rng = len(first), np.random.default_rng(0)
    sizes, resamples = [quick_block_size(periods)], quick_resamples(periods)
    return difference(first, second, statistic, rng, block_sizes=sizes, resamples=resamples)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction for the chance of any false rejection. NaN is not counted."""
    order = np.argsort(p_values)[: np.sum(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def deflated_sharpe(excess: Floats, trial_sharpes: Floats) -> float:
    """Bailey and López de Prado's chance that the best of some trials has a true Sharpe ratio > 0.

    `excess` is the winner's returns, and `trial_sharpes` has each trial's ratio per period, NaN if
    it did not finish. Pruning and a search that homes in both hide the spread of the trials, so
    it is taken to be at least that of independent ratios on pure noise.
    """
    count, finished = len(trial_sharpes), trial_sharpes[np.isfinite(trial_sharpes)]
    if len(excess) < 3 or np.ptp(excess) < 1e-12:
        return np.nan
    normal, hurdle = NormalDist(), 0.0
    if count > 1:
        spread = max(finished.var(ddof=1) if len(finished) > 1 else 0, 1 / (len(excess) - 1)) ** 0.5
        quantiles = normal.inv_cdf(1 - 1 / count), normal.inv_cdf(1 - 1 / (count * np.e))
        hurdle = spread * ((1 - np.euler_gamma) * quantiles[0] + np.euler_gamma * quantiles[1])
    sharpe, z = excess.mean() / excess.std(ddof=1), (excess - excess.mean()) / excess.std()
    variance = 1 - np.mean(z**3) * sharpe + (np.mean(z**4) - 1) / 4 * sharpe**2
    return normal.cdf((sharpe - hurdle) * np.sqrt((len(excess) - 1) / variance))


def _moments(pair: Floats) -> Floats:
    return np.concatenate([pair, pair**2], axis=-1)


def _value_and_gradient(moments: Floats, statistic: Statistic) -> tuple[Floats, Floats]:
    """The difference as a function of the first and second moments."""
    mean, square = np.split(moments, 2, axis=-1)
    variance, signs = np.maximum(square - mean**2, 1e-30), np.array([1, -1])[: mean.shape[-1]]
    if statistic == "variance":
        values, slopes = np.log(variance), (-2 * mean / variance, 1 / variance)
    else:
        values, slopes = (
            mean / np.sqrt(variance),
            (square / variance**1.5, -mean / variance**1.5 / 2),
        )
    return values @ signs, np.concatenate([signs * slope for slope in slopes], axis=-1)


def _studentise(pair: Floats, statistic: Statistic) -> tuple[Floats, Floats]:
    """Each sample's difference, and its standard error by the delta method."""
    moments = _moments(pair)
    value, gradient = _value_and_gradient(moments.mean(axis=0), statistic)
    influence = ((moments - moments.mean(axis=0)) * gradient).sum(axis=-1)
    return value, np.sqrt(_long_run_variance(influence) / (len(pair) - moments.shape[-1]))


def _long_run_variance(series: Floats) -> Floats:
    """Andrews and Monahan's estimate: AR(1) prewhitening, then the quadratic spectral kernel."""

    def persistence(x: Floats) -> Floats:
        slope = (x[1:] * x[:-1]).sum(axis=0) / np.maximum((x[:-1] ** 2).sum(axis=0), 1e-300)
        return np.asarray(np.clip(slope, -0.97, 0.97))

    slope = persistence(series)
    white = series[1:] - slope * series[:-1]
    left, count = persistence(white), len(white)
    bandwidth = np.maximum(1.3221 * (4 * left**2 / (1 - left) ** 4 * count) ** 0.2, 1e-3)
    z = 1.2 * np.pi * np.arange(1, count)[:, None] / bandwidth
    kernel = 3 / z**2 * (np.sin(z) / z - np.cos(z))
    spectrum = np.abs(np.fft.rfft(white, 2 * count, axis=0)) ** 2
    covariances = np.fft.irfft(spectrum, axis=0)[:count] / count
    total = covariances[0] + 2 * (kernel * covariances[1:]).sum(axis=0)
    return np.asarray(np.maximum(total, 0) / (1 - slope) ** 2)


def _volatility_persists(returns: Floats) -> bool:
    """Whether the squares' first √T autocorrelations are high. A short series hides much."""
    periods, lags = len(returns), round(math.sqrt(len(returns)))
    squares = (returns - returns.mean(axis=0)) ** 2
    squares -= squares.mean(axis=0)
    sums = sum(
        (1 - lag / (lags + 1)) * (squares[lag:] * squares[:-lag]).sum(axis=0)
        for lag in range(1, lags + 1)
    )
    correlations = sums / np.maximum((squares**2).sum(axis=0), 1e-300)
    z = correlations.sum() / math.sqrt(len(correlations) * lags / 3 / periods)
    return bool(z > min(math.log(periods / 120), 2))


def _low_frequency_test(pair: Floats, estimate: float) -> tuple[float, float]:
    """Half the 95% interval, and the p-value, of a t-test on the slowest few cosine waves.

    Volatility that lingers for longer than a block makes the bootstrap too sure. The slowest
    waves still show it, at the price of few degrees of freedom.
    """
    from scipy.fft import dct
    from scipy.special import stdtr, stdtrit

    moments, waves = _moments(pair[:, 0]), round(math.sqrt(len(pair)) / 3.3)
    influence = moments @ _value_and_gradient(moments.mean(axis=0), "variance")[1]
    error = math.sqrt(np.mean(dct(influence, norm="ortho")[1 : waves + 1] ** 2) / len(pair))
    p_value = 2 * stdtr(waves, -abs(estimate) / max(error, 1e-300))
    return float(error * stdtrit(waves, 0.975)), float(p_value)


def _resampled(periods: int, size: int, resamples: int, rng: np.random.Generator) -> Floats:
    """Resamples × periods: the share of each resample's blocks that start there."""
    blocks = periods // size
    starts = rng.integers(periods, size=(resamples, blocks))
    starts += periods * np.arange(resamples)[:, None]
    return np.bincount(starts.ravel(), minlength=resamples * periods).reshape(-1, periods) / blocks


def _bootstrap(pair: Floats, statistic: Statistic, size: int, shares: Floats) -> Floats:
    """|Δ* − Δ| / s(Δ*), resamples × samples.

    Both Δ* and its standard error follow from sums over blocks, so all resamples are two matrix
    products.
    """
    moments, blocks = _moments(pair), len(pair) // size
    centre = moments.mean(axis=0)
    means = np.mean([np.roll(moments - centre, -step, axis=0) for step in range(size)], axis=0)
    shifts = np.tensordot(shares, means, 1)
    squares = np.tensordot(shares, means[..., None] * means[..., None, :], 1)
    value, gradient = _value_and_gradient(centre + shifts, statistic)
    spread = np.einsum("msi,msij,msj->ms", gradient, squares, gradient)
    spread -= (gradient * shifts).sum(axis=-1) ** 2
    distance = np.abs(value - _value_and_gradient(centre, statistic)[0])
    return np.asarray(distance / np.sqrt(np.maximum(spread, 1e-30) / blocks))


def _calibrate(
    pair: Floats, truth: float, statistic: Statistic, sizes: Sequence[int], rng: np.random.Generator
) -> int:
    """The block size whose 95% interval covers most nearly 95% of series that mimic the data."""
    samples = _mimic(pair[:, 0], 500, rng)
    estimates, errors = _studentise(samples, statistic)

    def miss(size: int) -> float:
        distances = _bootstrap(samples, statistic, size, _resampled(len(samples), size, 199, rng))
        reach = errors * np.quantile(distances, 0.95, axis=0)
        return float(abs(np.mean(np.abs(estimates - truth) <= reach) - 0.95))

    return min(sizes, key=miss)


def _mimic(returns: Floats, count: int, rng: np.random.Generator) -> Floats:
    """A VAR(1) whose residuals are resampled by the stationary bootstrap, mean block length 5."""
    design = np.column_stack([np.ones(len(returns) - 1), returns[:-1]])
    coefficients = np.linalg.lstsq(design, returns[1:])[0]
    residuals = returns[1:] - design @ coefficients
    burn_in = 50
    jumps = rng.random((burn_in + len(returns), count)) < 1 / 5
    landings = rng.integers(len(residuals), size=jumps.shape)
    samples = np.empty((*jumps.shape, returns.shape[1]))
    place, state = landings[0], returns.mean(axis=0)
    for t, (jump, landing) in enumerate(zip(jumps, landings, strict=True)):
        place = np.where(jump, landing, (place + 1) % len(residuals))
        state = samples[t] = coefficients[0] + state @ coefficients[1:] + residuals[place]
    return samples[burn_in:]
