"""The risk aversion that gives the risk aimed for, or else the best return for the risk."""

import numpy as np

from factorsieve import Floats, record_repair
from factorsieve_plugins.solvers.best_holdings import Solution
from factorsieve_plugins.solvers.mandated import Mandated

# Risk within 1% of the aim is on it.
_NEAR = 0.01


def at_risk(
    problem: Mandated, aim: float, start: float, prices: Floats | None
) -> tuple[Solution, float]:
    """The weights whose standard deviation is `aim`, and their λ: a secant search on logarithms.

    It stays near the λ that gives the aim without limits: far above, the last of the risk goes
    only with all of the return.
    """
    free = np.sqrt(problem.alpha @ problem.risk.ideal(problem.alpha)) / aim
    if not free:
        return problem.solve(start, prices), start
    low, high = least, most = np.log(free / 30), np.log(free * 4)
    guess, slope, last = np.clip(np.log(start), low, high), -1.0, None
    for _ in range(12):
        found = problem.solve(np.exp(guess), prices)
        variance = problem.risk.variance(found.weights - problem.anchor)
        miss, prices, tried = np.log(max(variance / aim**2, 1e-6)) / 2, found.prices, guess
        if abs(miss) < _NEAR:
            break
        low, high = (guess, high) if miss > 0 else (low, guess)
        if high - low < 0.02:
            record_repair(
                "the limits or costs kept the forecast risk from its aim", abs(miss) > 0.05
            )
            break
        if last is not None and last[0] != guess:
            slope = min((miss - last[1]) / (guess - last[0]), -0.02)
        last, guess = (guess, miss), np.clip(guess - miss / slope, least, most)
        if (not low < guess < high and guess not in (least, most)) or guess == tried:
            guess = (low + high) / 2
        guess = np.clip(guess, low, high)
    return found, float(np.exp(tried))


def at_best_ratio(
    problem: Mandated, start: float, prices: Floats | None, rounds: int, most: float
) -> tuple[Solution, float, float]:
    """The weights, their λ, and a better λ.

    Where return over risk is highest, λ = αᵀw/wᵀΣw. That ratio moves little from date to date,
    so one round a date keeps up with it.
    """
    better = min(start, most)
    for _ in range(rounds):
        aversion = better
        found = problem.solve(aversion, prices)
        active, prices = found.weights - problem.anchor, found.prices
        variance = problem.risk.variance(active)
        if (gain := problem.alpha @ active) > 0 and variance > 0:
            better = min(float(np.clip(gain / variance, aversion / 4, aversion * 4)), most)
        if abs(np.log(better / aversion)) < _NEAR:
            break
    return found, aversion, better
