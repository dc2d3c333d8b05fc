"""The second paper's study at full size, on a simulated market, with the time of each stage.

python benchmarks/full_study.py [--chronos FOLDER] [--scale 0.1] [--without-bfloat16]

2,000 stocks, 153 characteristics, 755 months; 50 experts and 50 factors refitted 25 times; three
forecasters at 300 dates; their ensemble; and the control.
"""

import argparse
import resource
import time
from collections import Counter

import numpy as np
import torch
from cae_epoch import market

from factorsieve import Ensemble, backtest, hookimpl, recommended
from factorsieve_plugins import CAE, Chronos
from factorsieve_plugins.pytorch.devices import linear

HISTORY, VALIDATION = 455, 144
CHRONOS_SECONDS = []


class TimedChronos(Chronos):
    """Adds the time of its forecasts to `CHRONOS_SECONDS`."""

    def forecast(self, history, rng, covariates=None):
        start = time.perf_counter()
        forecast = super().forecast(history, rng, covariates)
        CHRONOS_SECONDS.append(time.perf_counter() - start)
        return forecast


class Study:
    """Runs the study, and charges the time since the last event to whatever has just finished."""

    def __init__(self, scale=1.0, chronos=None, without_bfloat16=False):
        self.stocks, self.experts, self.tested = (max(2, round(n * scale)) for n in (2000, 50, 300))
        # These are what `auto` takes on an x86 processor that lacks bfloat16.
        network, bolt = ("float32", "int8") if without_bfloat16 else ("auto", "auto")
        self.chronos = TimedChronos(precision=bolt, **({"model": chronos} if chronos else {}))
        sizes = {"experts": self.experts, "validation": VALIDATION, "batch_size": 10_000}
        self.cae = CAE(factors=50, precision=network, **sizes)
        strategies = recommended(self.cae, self.chronos)
        del strategies["pool"]  # which the paper does not have
        strategies["ensemble"] = Ensemble(members=list(strategies)[:3], combiner="equal_weight")
        CHRONOS_SECONDS.clear()
        self.seconds, self.models, self.last = Counter(), {}, time.perf_counter()
        self.panel = market(self.stocks, HISTORY + self.tested)
        self.charge("simulating and reading")
        self.result = backtest(
            self.panel,
            strategies,
            start=self.panel.dates[-self.tested],
            cost_bps=10,
            universe=self.panel._universe,
            observers=[self],
        )
        self.charge("collecting")
        self.seconds["chronos"] = sum(CHRONOS_SECONDS)
        self.seconds["other forecasts, trading"] -= self.seconds["chronos"]
        self.peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9

    def charge(self, stage):
        now = time.perf_counter()
        self.seconds[stage] += now - self.last
        self.last = now

    @hookimpl
    def factorsieve_run_started(self):
        self.charge("checks and ranking")

    @hookimpl
    def factorsieve_fit_done(self, strategies, date, model):
        self.charge("other forecasts, trading" if strategies == ("control",) else "CAE fits")
        if strategies != ("control",):
            self.models[date] = model

    @hookimpl
    def factorsieve_decision_made(self):
        self.charge("other forecasts, trading")

    def operations(self):
        """The floating-point operations in matrix products, for the stages made of them."""
        first, second, cae = 2 * 154 * 32, 2 * 32 * 16, 0
        for warm, (date, model) in enumerate(self.models.items()):
            rows = self.stocks * (len(self.panel.until(date).dates) - VALIDATION)
            checked = rows / 2 if warm else self.stocks * VALIDATION
            epoch = rows * (2 * first + 3 * second) + checked * (first + second)
            cae += sum(model.exposures.epochs) * epoch
        tokens = (
            np.ceil(np.arange(HISTORY, HISTORY + self.tested).clip(max=self.chronos.context) / 16)
            + 2
        )
        return {"CAE fits": cae, "chronos": 50 * tokens.sum() * 2 * 12 * 12 * 768**2}

    def report(self):
        rate, operations = multiplication_rate(*self.cae.placement()), self.operations()
        print(self.result)
        for stage, seconds in [*self.seconds.items(), ("total", self.seconds.total())]:
            share = f"{operations[stage] / seconds / rate:6.0%}" if stage in operations else ""
            print(f"{stage:26}{seconds:8.1f} s{share}")
        epochs = [np.mean(model.exposures.epochs) for model in self.models.values()]
        print(f"Shares are of {rate / 1e9:,.0f} GFLOP/s, measured, and suppose Bolt-base.")
        print(
            f"Epochs an expert: {epochs[0]:.0f} at first, then {np.mean(epochs[1:] or epochs):.1f}"
        )
        print(f"Peak memory: {self.peak_gb:.1f} GB", flush=True)


def multiplication_rate(device, dtype):
    size = 8192 if device.type == "cuda" else 2048
    matrix, seconds = torch.randn(size, size, device=device).to(dtype), []
    for _ in range(6):
        start = time.perf_counter()
        linear(matrix, matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chronos", help="another model or folder than Bolt-base")
    parser.add_argument("--scale", type=float, default=1.0, help="of stocks, experts and dates")
    parser.add_argument("--without-bfloat16", action="store_true")
    Study(**vars(parser.parse_args())).report()
