"""The whole study and each of its stages, beside the best peer, in one run at equal threads.

python benchmarks/peers.py [--scale 0.1]

It needs Python 3.12, `pip install ml4t-models`, and the peers that long_only.py names. A peer's
total is extrapolated from a sample of the study's own work.
"""

import argparse
import time
import warnings
from collections import Counter

import lightgbm
import long_only
import numpy as np
import pandas as pd
import torch
from cae_epoch import market, stacked_epoch
from chronos import BaseChronosPipeline
from full_study import VALIDATION, Study
from ml4t.models import CAEConfig, CAEModel, CrossSectionBatch, IPCAConfig, IPCAModel

from factorsieve_plugins import IPCA, QuantileBoost
from factorsieve_plugins.generators.cae.experts import Experts
from factorsieve_plugins.pytorch.devices import has_bfloat16

CPU, THREADS, LEVELS = torch.device("cpu"), torch.get_num_threads(), (0.05, 0.5, 0.95)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    answer = function(*arguments, **options)
    return time.perf_counter() - start, answer


def show(work, peer, ours, note=""):
    print(f"{work:58}{peer:11.3f} s{ours:10.3f} s{peer / ours:8.1f}x  {note}", flush=True)


def rng():
    return np.random.default_rng(0)


def batch_of(periods):
    """The ranked characteristics and returns, as ml4t-models takes them."""
    size = max(len(period.returns) for period in periods)
    z = np.zeros((len(periods), size, periods[0].section.ranked.shape[1] - 1))
    returns = np.full(z.shape[:2], np.nan)
    for t, period in enumerate(periods):
        z[t, : len(period.returns)] = period.section.ranked[:, :-1]
        returns[t, : len(period.returns)] = period.returns
    return CrossSectionBatch(characteristics=z, returns=returns, mask=~np.isnan(returns))


def peer_cae(**options):
    layers = {"n_factors": 50, "hidden_units": (32, 16), "lambda_l1": 1e-5, "dtype": "float32"}
    return CAEModel(CAEConfig(**layers, checkpoint_interval=None, **options))


def r_squared(periods, predictions):
    pairs = [
        (p.returns, each[: len(p.returns)]) for p, each in zip(periods, predictions, strict=True)
    ]
    errors = sum(np.nansum((returns - fitted) ** 2) for returns, fitted in pairs)
    return 1 - errors / sum(np.nansum(returns**2) for returns, _ in pairs)


def peer_predictions(state):
    return np.einsum("tnk,tk->tn", state.asset_betas, state.factor_returns)


def epochs(study):
    """The same work: one pass of one expert. The peer's set-up is taken out by a difference."""
    past = market(study.stocks, 120)
    batch, managed = batch_of(past.periods), past.managed_returns(0.1).to_numpy()
    peer_cae(n_epochs=1).fit(batch)
    short, long = (
        min(timed(peer_cae(n_epochs=n).fit, batch)[0] for _ in range(2)) for n in (1, 11)
    )
    for dtype in [torch.float32, *[torch.bfloat16] * has_bfloat16(CPU)]:
        epoch = stacked_epoch(past.periods, managed, CPU, dtype, 50)
        ours = np.median([timed(epoch)[0] for _ in range(5)]) / 50
        show(f"CAE epoch per expert, {dtype}", (long - short) / 10, ours)


def walk_forward(study, sampled=3, refits=3):
    """The peer has no warm start. It fits a few experts at an early, a middle and a late refit."""
    dates = list(study.models)
    dates = [dates[int((i + 0.5) * len(dates) / refits)] for i in range(refits)]
    each, theirs, few, whole = np.mean([refit(study, date, sampled) for date in dates], axis=0)
    total = len(study.models) * each
    note = (
        f"extrapolated from {sampled} experts at {refits} refits; next year's R² {theirs:.2%} and "
        f"{few:.2%} with as many experts, ours with all {whole:.2%}"
    )
    show("CAE walk-forward, with our warm starts", total, study.seconds["CAE fits"], note)
    cold = timed(study.cae.fit, study.panel.until(dates[refits // 2]), None, rng())[0]
    show("CAE walk-forward, both from cold", total, cold * len(study.models), "both extrapolated")
    return total


def refit(study, date, sampled):
    """The peer's seconds for all experts, its R², and ours with as many experts and with all."""
    past = study.panel.until(date)
    test = study.panel.until(date + pd.offsets.MonthEnd(12)).periods[len(past.periods) :]
    managed = study.panel.managed_returns(0.1).loc[[period.date for period in test]].to_numpy()
    training = batch_of(past.periods[:-VALIDATION])
    validation = batch_of(past.periods[-VALIDATION:])
    setting_up = timed(peer_cae(n_epochs=1).fit, training, validation_batch=validation)[0]
    peer = peer_cae(n_epochs=200, n_ensemble=sampled)
    seconds = timed(peer.fit, training, validation_batch=validation, patience=5)[0]
    members = [peer_predictions(state) for state in peer.extract_per_member(batch_of(test))]

    def our_fit(experts):
        return r_squared(
            test, [experts(p.section.ranked) @ x for p, x in zip(test, managed, strict=True)]
        )

    warm = study.models[date].exposures
    few = Experts(warm.architecture, warm.parameters[:sampled], ())
    total = setting_up + (seconds - setting_up) / sampled * study.experts
    return total, r_squared(test, np.mean(members, axis=0)), our_fit(few), our_fit(warm)


def ipca(study):
    panel = market(study.stocks, 132)
    past = panel.until(panel.dates[119])
    test, peer = panel.periods[120:], IPCAModel(IPCAConfig(n_factors=5))
    theirs = timed(peer.fit, batch_of(past.periods))[0]
    ours, model = timed(IPCA(factors=5).fit, past, None, rng())
    pairs = zip(test, model.history(panel)[120:], strict=True)
    fitted = [period.section.ranked @ model.gamma.to_numpy() @ f for period, f in pairs]
    fits = r_squared(test, peer_predictions(peer.extract(batch_of(test)))), r_squared(test, fitted)
    show("IPCA, K = 5, 120 months", theirs, ours, "next year's R² {:.2%} and {:.2%}".format(*fits))


def plain_boosting(history):
    """The paper's scheme in pandas and LGBMRegressor, on one thread: levels × factors."""
    correlation, quantiles = history.corr(), {}
    for name, r in history.items():
        columns = [r.shift(lag - 1) for lag in (1, 3, 5, 10)]
        for window in map(r.rolling, (3, 5, 10, 20)):
            columns += [window.mean(), window.std(), window.min(), window.max()]
        columns += [r / r.shift(lag) - 1 for lag in (1, 3, 5, 10)]
        columns += [(r - window.mean()) / window.std() for window in map(r.rolling, (30, 60, 90))]
        columns += [r.rolling(5).mean() - r.rolling(20).mean()]
        for peer in correlation[name].drop(name).abs().nlargest(3).index:
            signed = np.sign(correlation[name][peer]) * history[peer]
            columns += [signed.shift(lag - 1) for lag in (1, 3, 5)]
        table = pd.concat(columns, axis=1, ignore_index=True).replace([np.inf, -np.inf], np.nan)
        trees = {"n_estimators": 50, "max_depth": 3, "learning_rate": 0.05, "verbose": -1}
        quantiles[name] = [
            lightgbm.LGBMRegressor(objective="quantile", alpha=level, n_jobs=1, **trees)
            .fit(table[:-1], r.iloc[1:])
            .predict(table[-1:])[0]
            for level in LEVELS
        ]
    return np.sort(pd.DataFrame(quantiles).to_numpy(), axis=0)


def histories(study, count):
    """Evenly spaced dates, each with its factor history and the returns that followed."""
    decided = study.result.decisions
    for i in np.linspace(0, len(decided) - 2, count).round().astype(int):
        model = study.models[max(date for date in study.models if date <= decided[i])]
        returns = model.factors(study.panel.until(decided[i + 1])).returns
        yield decided[i], returns.iloc[:-1], returns.iloc[-1].to_numpy()


def boosting(study, count=12):
    """The peer is timed on one thread and credited with perfect use of the others."""
    schemes = {
        "255 bins": QuantileBoost(pooled=False, bins=255),
        "63 bins": QuantileBoost(pooled=False),
    }
    pooled = study.result.forecasts.query("strategy == 'quantile_boost'")
    seconds, losses = Counter(), Counter()
    for date, history, outcome in histories(study, count):
        spent, theirs = timed(plain_boosting, history)
        seconds["peer"] += spent / THREADS * study.tested / count
        default = pooled.loc[pooled["date"] == date, "quantile"].to_numpy().reshape(theirs.shape)
        quantiles = {"peer": theirs, "pooled": default}
        for name, scheme in schemes.items():
            spent, forecast = timed(scheme.forecast, history, rng())
            seconds[name] += spent * study.tested / count
            quantiles[name] = forecast.quantiles.to_numpy()
        training, predictor = timed(QuantileBoost().train, history, rng())
        forecasting = timed(predictor.forecast, history, rng())[0]
        seconds["pooled"] += (training * len(study.models) + forecasting * study.tested) / count
        for name, values in quantiles.items():
            miss = outcome - values
            losses[name] += (miss * (np.array(LEVELS)[:, None] - (miss < 0))).mean()
    for name in (*schemes, "pooled"):
        work = "pooled" if name == "pooled" else f"per factor, {name}"
        note = (
            f"extrapolated; our pinball loss is {losses[name] / losses['peer']:.3f} of the peer's"
        )
        show(f"boosting, {work}", seconds["peer"], seconds[name], note)
    return seconds["peer"]


def chronos(study, count=3):
    series = [history for _, history, _ in histories(study, count)]
    pipeline = BaseChronosPipeline.from_pretrained(study.chronos.model, device_map="cpu")

    def stock(history):
        context = torch.tensor(history.to_numpy().T.copy(), dtype=torch.float32)
        return pipeline.predict_quantiles(context, 1)[0][:, 0].T.numpy()

    stock(series[0].tail(16))
    peer, expected = timed(lambda: np.hstack([stock(history) for history in series]))
    for precision in ["float32", "int8", *["bfloat16"] * has_bfloat16(CPU)]:
        ours = study.chronos.model_copy(
            update={"precision": precision, "device": "cpu", "context": None}
        )
        ours.forecast(series[0].tail(16), rng())
        runs = [timed(ours.forecast, history, rng()) for history in series]
        quantiles = np.hstack([forecast.quantiles for _, forecast in runs])
        error = (np.abs(quantiles - np.sort(expected, axis=0)) / np.ptp(expected, axis=0)).max()
        note = f"largest error {error:.2%} of the 10–90 width"
        show(f"Chronos, {count} dates, {precision}", peer, sum(s for s, _ in runs), note)
    return peer * study.tested / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of stocks, experts and dates")
    warnings.simplefilter("ignore")
    scale = parser.parse_args().scale
    study = Study(scale)
    study.report()
    print(f"\n{f'{THREADS} threads':58}{'peer':>13}{'ours':>12}")
    epochs(study)
    peer = chronos(study) + boosting(study) + walk_forward(study)
    note = "extrapolated; the peers are charged for fits and forecasts only"
    show("the whole study", peer, study.seconds.total(), note)
    ipca(study)
    long_only.run(["libraries"])
    if has_bfloat16(CPU):
        del study
        slower = Study(scale, without_bfloat16=True)
        show("the whole study, without bfloat16", peer, slower.seconds.total(), note)
        slower.report()


if __name__ == "__main__":
    main()
