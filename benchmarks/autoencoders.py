"""The asymmetric autoencoder study at N = 100, beside a plain PyTorch loop, in one run.

python benchmarks/autoencoders.py DATA_FOLDER [--threads 1] [--device cuda] [--windows 64]

Each window trains 12 settings with early stopping, chooses one, and trains that one again. The
plain loop does so for a sample of windows, and its time per epoch is scaled to the epochs that
the study took, so that both sides do the same work. It is not charged for making the choice.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from factorsieve import Universe
from factorsieve_adapters import read_panel
from factorsieve_plugins.generators.autoencoders.batches import Trainer
from factorsieve_plugins.generators.autoencoders.generators import AsymmetricAE

DECISIONS = pd.date_range("1989-12-31", "2017-11-30", freq="ME")


def plain_training(task, generator, device):
    """One network with torch.nn, autograd and Adam. Gives its epochs and best weights."""
    nn = torch.nn
    *encoder, decoder = (nn.Linear(*shape) for shape in pairwise(task.widths))
    chain = [module for layer in encoder for module in (layer, nn.Tanh())][:-1]
    network = nn.Sequential(*chain, nn.Dropout(task.setting.dropout), decoder).to(device)
    adam = torch.optim.Adam(
        network.parameters(), generator.learning_rate, weight_decay=task.setting.weight_decay
    )
    data = torch.tensor(np.nan_to_num(task.data), dtype=torch.float32, device=device)
    training, held_out = data[: task.training], data[task.training :]
    least, best_epoch, best = np.inf, 0, None
    for epoch in range(1, task.epochs + 1):
        network.train()
        adam.zero_grad()
        nn.functional.mse_loss(network(training), training).backward()
        adam.step()
        if len(held_out):
            network.eval()
            with torch.no_grad():
                error = nn.functional.mse_loss(network(held_out), held_out).item()
            if error < least:
                least, best_epoch = error, epoch
                best = [weight.detach().clone() for weight in network.parameters()]
            elif epoch - best_epoch >= generator.patience:
                break
    return epoch, best


def kind(task):
    """Tasks of one kind cost the same per epoch."""
    return task.setting.hidden_layers, task.training < len(task.data)


def study(generator, panels):
    """Seconds for the whole study, its tasks, and the epochs that it needed of each kind."""
    tasks, epochs, train = [], Counter(), Trainer.train

    def counted(trainer, batch):
        results = train(trainer, batch)
        tasks.extend(batch)
        for task, trained in zip(batch, results, strict=True):
            epochs[kind(task)] += min(task.epochs, trained.epochs + generator.patience)
        return results

    rngs, size = np.random.default_rng(0).spawn(len(panels)), generator.windows_per_batch
    with mock.patch.object(Trainer, "train", counted):
        start = time.perf_counter()
        for first in range(0, len(panels), size):
            generator.fit_many(panels[first : first + size], rngs[first : first + size])
        return time.perf_counter() - start, tasks, epochs


def plain_seconds_per_epoch(tasks, generator, device, sample):
    """For each kind, from tasks spread evenly over the study."""
    plain_training(replace(tasks[0], epochs=20), generator, device)
    rates = {}
    for each in sorted({kind(task) for task in tasks}):
        alike = [task for task in tasks if kind(task) == each]
        count = min(len(alike), sample * (6 if each[1] else 1))
        start = time.perf_counter()
        chosen = np.linspace(0, len(alike) - 1, count).astype(int)
        epochs = sum(plain_training(alike[i], generator, device)[0] for i in chosen)
        if device.type == "cuda":
            torch.cuda.synchronize()
        rates[each] = (time.perf_counter() - start) / epochs
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds us_returns.parquet")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="the plain loop's is always float32")
    parser.add_argument("--windows", type=int, default=len(DECISIONS), help="spread evenly")
    parser.add_argument("--sample", type=int, default=3, help="windows' worth for the plain loop")
    options = parser.parse_args()
    threadpool_limits(options.threads)
    torch.set_num_threads(options.threads)

    panel = read_panel(options.data / "us_returns.parquet", kind="returns", asset="id", value="ret")
    dates = DECISIONS[np.linspace(0, len(DECISIONS) - 1, options.windows).astype(int)]
    panels = [panel.until(date, 120, Universe(largest=100, by="priority")) for date in dates]
    generator = AsymmetricAE(average=False, device=options.device, precision=options.precision)
    # Imports and the device's start are charged to neither side.
    AsymmetricAE(max_epochs=1, device=options.device).fit(panels[0], None, np.random.default_rng(0))

    seconds, tasks, epochs = study(generator, panels)
    rates = plain_seconds_per_epoch(tasks, generator, generator.placement()[0], options.sample)
    plain, total = sum(rates[each] * count for each, count in epochs.items()), epochs.total()
    print(f"{len(panels)} windows, {len(tasks)} networks, {total:,} epochs")
    print(f"{options.threads} threads,", *generator.placement())
    print(f"factorsieve  {seconds:8.1f} s  {1e6 * seconds / total:6.1f} µs an epoch")
    print(f"plain loop   {plain:8.1f} s  {1e6 * plain / total:6.1f} µs an epoch, extrapolated")
    print(f"speed-up     {plain / seconds:8.1f}")


if __name__ == "__main__":
    main()
