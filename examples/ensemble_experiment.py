"""From a grid to a choice that can be defended, on a simulated market.

python examples/ensemble_experiment.py [--out ensemble-experiment]

docs/choosing.md explains each step.
"""

import argparse
from pathlib import Path

from factorsieve import Ensemble, Result, backtest, combine, judge, simulate_market
from factorsieve_adapters import grid, read_panel, write_report

COLUMNS = ["sharpe", "volatility", "max_drawdown", "turnover"]
COMBINERS = ["equal_weight", "stack", "exponential", "leader"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, default="ensemble-experiment")
    parser.add_argument("--assets", type=int, default=200)
    parser.add_argument("--months", type=int, default=240, help="the last quarter is held back")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    table = simulate_market(options.assets, options.months)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    last = 3 * options.months // 4
    start, until, held_back = panel.dates[[options.months // 4, last, last + 1]]

    print("1. Run the whole grid, each setting under several seeds.")
    variants = grid(
        "factors",
        generator={"grid": ["pca", "random_features"]},
        selector={"grid": ["all", "adaptive"]},
        allocator="tangency",
        refit_every=12,
        seed={"grid": list(range(options.seeds))},
    )
    backtest(panel, variants, start=start, sell_on_exit=True).save(options.out / "grid")
    result = Result.load(options.out / "grid")

    print(f"\n2. Judge it up to {until:%F}, and leave the rest unseen.\n")
    verdict = judge(result, end=until)
    print(verdict)

    print("\n3. Choose by a rule that was fixed beforehand.")
    chosen = [name for name in verdict.tied if name in verdict.discoveries]
    if chosen:
        print(f"Hold every seed of each discovery that is tied with the best: {', '.join(chosen)}.")
    else:
        chosen = verdict.tied
        print("Nothing was discovered, so trade none of it. The rest is a dry run.")
    members = [run for name in chosen for run in verdict.groups[name]]

    print(f"\n4. Look once at the periods from {held_back:%F}.")
    luckiest = result.summary(end=until)["sharpe"].idxmax()
    mixes = {
        "choice": Ensemble(members=members, combiner="equal_weight"),
        "luckiest run": Ensemble(members=[luckiest], combiner="equal_weight"),
        # These learn their weights from the past alone, so they may hold the whole grid.
        **{name: Ensemble(members=["factors"], combiner=name) for name in COMBINERS},
    }
    final = combine({"grid": result}, mixes)
    scores = final.summary(held_back).loc[list(mixes), COLUMNS]
    scores.insert(0, "sharpe before", final.summary(end=until)["sharpe"])
    print(scores.round(2).to_string())
    write_report(final, options.out / "report.html", splits=[held_back])


if __name__ == "__main__":
    main()
