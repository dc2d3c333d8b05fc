"""One CAE epoch per expert, beside a plain one-network PyTorch loop, in one run.

python benchmarks/cae_epoch.py [--threads 1] [--device cuda]
"""

import argparse
import statistics
import time

import numpy as np
import torch

from factorsieve import simulate_market
from factorsieve_adapters import read_panel
from factorsieve_plugins import CAE
from factorsieve_plugins.generators.cae.experts import Architecture
from factorsieve_plugins.generators.cae.network import Tiles
from factorsieve_plugins.generators.cae.training import Trainer
from factorsieve_plugins.pytorch.adam import StackedAdam
from factorsieve_plugins.pytorch.devices import has_bfloat16

STOCKS, CHARACTERISTICS, FACTORS, BATCH = 2000, 153, 50, 10_000


def market(stocks, periods):
    """A simulated panel whose universe is that many stocks on every date."""
    table = simulate_market(round(stocks * 1.15), periods, CHARACTERISTICS)
    panel = read_panel(table, kind="forward_returns", asset="asset", value="next_return")
    return panel.until(panel.date, universe={"largest": stocks, "by": f"c{CHARACTERISTICS}"})


def plain_epoch(periods, managed, device, factors_by_row):
    """A network, Adam and an L1 penalty on shuffled rows, with the data already on the device.

    The usual loop gives every row its period's managed returns. With `factors_by_row` false it
    computes each period's factors once a step instead, which spares it much of the work.
    """
    z = torch.tensor(np.vstack([p.section.ranked[:, :-1] for p in periods]), device=device)
    returns = torch.tensor(np.concatenate([p.returns for p in periods]), device=device).float()
    counts = [len(p.returns) for p in periods]
    period = torch.tensor(np.repeat(np.arange(len(periods)), counts), device=device)
    x, nn = torch.tensor(managed, device=device).float(), torch.nn
    layers = [nn.Linear(CHARACTERISTICS, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU()]
    beta = nn.Sequential(*layers, nn.Linear(16, FACTORS)).to(device)
    encoder = nn.Linear(x.shape[1], FACTORS, bias=False).to(device)
    parameters = [*beta.parameters(), *encoder.parameters()]
    adam = torch.optim.Adam(parameters, 1e-3)

    def epoch():
        for rows in torch.randperm(len(z), device=device).split(BATCH):
            factors = encoder(x[period[rows]]) if factors_by_row else encoder(x)[period[rows]]
            loss = ((beta(z[rows]) * factors).sum(1) - returns[rows]).square().mean()
            adam.zero_grad()
            (loss + 1e-5 * sum(p.abs().sum() for p in parameters)).backward()
            adam.step()

    return epoch


def stacked_epoch(periods, managed, device, dtype, experts):
    rng, architecture = np.random.default_rng(0), Architecture(managed.shape[1], (32, 16), FACTORS)
    tiles = Tiles.of(periods, managed, rng, device, dtype)
    trainer = Trainer(architecture, 1e-3, 1e-5, BATCH, max_epochs=1, patience=1, averaged=True)
    adam = StackedAdam(torch.tensor(architecture.initial(experts, rng), device=device), 1e-3)
    average = adam.parameters.clone()
    return lambda: trainer.run(adam, average, tiles, next(trainer.rounds(tiles, rng)))


def seconds(epoch, device):
    start = time.perf_counter()
    epoch()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--periods", type=int, default=120)
    parser.add_argument("--experts", type=int, default=50)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    device, _ = CAE(device=options.device).placement()

    past = market(STOCKS, options.periods)
    periods, managed = past.periods, past.managed_returns(0.1).to_numpy()
    rows = sum(len(period.returns) for period in periods)

    runs = {
        "plain loop": (plain_epoch(periods, managed, device, True), 1),
        "plain loop, factors once a period": (plain_epoch(periods, managed, device, False), 1),
    }
    for dtype in [torch.float32, *[torch.bfloat16] * has_bfloat16(device)]:
        epoch = stacked_epoch(periods, managed, device, dtype, options.experts)
        runs[f"factorsieve, {dtype}"] = epoch, options.experts
    # The runs take turns, so that a busy moment falls on all alike. The first turn warms up.
    turns = [
        {name: seconds(epoch, device) / experts for name, (epoch, experts) in runs.items()}
        for _ in range(options.repeats + 1)
    ]
    medians = {name: statistics.median(turn[name] for turn in turns[1:]) for name in runs}
    plain, thrifty = list(medians.values())[:2]
    print(f"{rows:,} rows, {options.experts} experts, {device}, {options.threads} threads")
    for name, median in medians.items():
        print(
            f"{name:36}{median / rows * 1e9:8.1f} ns a row and expert"
            f"{plain / median:8.1f}x{thrifty / median:8.1f}x"
        )


if __name__ == "__main__":
    main()
