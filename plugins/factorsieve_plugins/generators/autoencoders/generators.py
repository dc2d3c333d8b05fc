"""The autoencoders of Huynh and Lenhard: their asymmetric one, and its two competitors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from factorsieve import Floats, Model, Panel, record_repair
from factorsieve_plugins.generators.autoencoders.layers import Setting, Task, Trained, apply_layers
from factorsieve_plugins.generators.autoencoders.span import spanning_portfolios, widened
from factorsieve_plugins.generators.encoding import EncodedModel, Encoder, Encoding, averaged
from factorsieve_plugins.generators.held_out import Trials, Tuned
from factorsieve_plugins.generators.window import Window
from factorsieve_plugins.pytorch.devices import OnDevice

Penalties = Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)]
Depths = Annotated[tuple[Annotated[int, Field(ge=0, le=16)], ...], Field(min_length=1)]
Shares = Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], Field(min_length=1)]


@dataclass(frozen=True)
class Standardiser:
    """Returns in the units of a training window. Gaps stay gaps."""

    mean: Floats
    deviation: Floats

    def __call__(self, returns: Floats) -> Floats:
        return (returns - self.mean) / self.deviation


def centred_ranks(returns: Floats) -> Floats:
    """Each period's returns as rank/(n + 1) − ½ among the n known. Gaps stay gaps."""
    ranks = pd.DataFrame(returns).rank(axis=1).to_numpy()
    return np.asarray(ranks / (np.isfinite(returns).sum(axis=1, keepdims=True) + 1) - 0.5)


@dataclass(frozen=True)
class NetworkEncoder:
    """The first half of a trained network."""

    inputs: Encoder
    layers: list[Floats]

    def __call__(self, returns: Floats) -> Floats:
        return apply_layers(self.layers, np.nan_to_num(self.inputs(returns)))


class Autoencoder(OnDevice, Tuned[Setting]):
    """What the three autoencoders share. Each field that is a list is an axis of the grid."""

    operational: ClassVar[frozenset[str]] = OnDevice.operational | Tuned.operational | {"widest"}
    symmetric: ClassVar[bool] = True

    average: bool = False
    """Train every setting on the whole window and average them, instead of choosing one."""
    seeds: PositiveInt = Field(default=1, le=100)
    """Networks for each setting, from different starting points."""
    learning_rate: PositiveFloat = 0.005
    """Adam's step size."""
    max_epochs: PositiveInt | None = Field(default=None, le=100_000)
    """By default 3,500 when choosing. When averaging, nothing stops earlier, and it is 200."""
    patience: PositiveInt = 300
    """When choosing, a network stops after this many epochs without a lower validation error."""
    widest: PositiveInt | None = 500
    """With more assets than this, and than periods, the networks train on as many portfolios as
    there are periods, which span the same returns. None always trains on the assets."""

    independent_windows = True

    @property
    def windows_per_batch(self) -> int:
        return 64

    def check(self, panel: Panel) -> None:
        super().check(panel)
        self.check_device()

    def inputs(self, window: Window) -> Encoder:
        """From returns to what the network reconstructs."""
        return Standardiser(window.mean, window.deviation)

    def finalists(
        self, whole: list[Trials[Setting]], memos: Sequence[dict[Any, Any]]
    ) -> list[Trials[Setting]]:
        return whole if self.average else super().finalists(whole, memos)

    def encode(self, trials: Sequence[Trials[Setting]]) -> list[list[Encoding]]:
        from factorsieve_plugins.generators.autoencoders.batches import Trainer

        spans = [self._span(each.window) for each in trials]
        tasks = [task for pair in zip(trials, spans, strict=True) for task in self.tasks(*pair)]
        results = iter(Trainer(self.learning_rate, self.patience, *self.placement()).train(tasks))
        return [
            [self._encoding(each.window, span, setting, next(results)) for setting in each.settings]
            for each, span in zip(trials, spans, strict=True)
        ]

    def tasks(self, trials: Trials[Setting], span: Floats | None = None) -> list[Task]:
        """The networks to train for one window."""
        window = trials.window
        data = self.inputs(window)(np.vstack([window.returns, trials.held_out]))
        data = data if span is None else np.nan_to_num(data) @ span
        factors = min(self.factors, data.shape[1])
        epochs = self.max_epochs or (200 if self.average else 3500)
        if trials.epochs is not None:
            record_repair("training never lowered the validation error", not trials.epochs)
            epochs = max(1, trials.epochs)
        return [
            Task(data, len(window.returns), factors, self.symmetric, setting, epochs, seed)
            for seed, setting in enumerate(trials.settings, trials.seed)
        ]

    def _span(self, window: Window) -> Floats | None:
        is_wide = self.widest and len(window.assets) > max(self.widest, len(window.returns))
        return spanning_portfolios(self.inputs(window)(window.returns)) if is_wide else None

    def _encoding(
        self, window: Window, span: Floats | None, setting: Setting, trained: Trained
    ) -> Encoding:
        layers = trained.layers[: setting.hidden_layers + 1]
        layers = layers if span is None else widened(layers, span)
        encoder = NetworkEncoder(self.inputs(window), layers)
        if self.symmetric or span is not None:
            return Encoding.regressed(encoder, window.returns, trained.epochs)
        decoder = window.deviation[:, None] * trained.layers[-1]
        return Encoding(encoder, window.mean + decoder[:, -1], decoder[:, :-1], trained.epochs)

    def model(self, window: Window, date: pd.Timestamp, encodings: list[Encoding]) -> Model:
        encoding = averaged(encodings, window, self.factors) if self.average else encodings[0]
        lacking = self.factors - encoding.loadings.shape[1]
        record_repair("a factor was dropped, as the returns have too few dimensions", lacking)
        return EncodedModel.fitted(window, date, encoding)


class SymmetricAE(Autoencoder):
    """An autoencoder whose decoder mirrors its encoder. Loadings are regressions on its code."""

    hidden_layers: Depths = (1, 2)
    """The numbers of tanh layers before the code, sized by the geometric pyramid rule."""
    weight_decays: Penalties = (1e-4, 1e-3)
    """Multiples of each weight to add to its gradient, as Adam's coupled decay does."""
    dropouts: Shares = (0.2, 0.25, 0.3)
    """The shares of the code that are zeroed in training."""

    @property
    def grid(self) -> list[Setting]:
        axes = product(self.hidden_layers, self.weight_decays, self.dropouts)
        return [Setting(*point) for point in axes] * self.seeds


class AsymmetricAE(SymmetricAE):
    """An autoencoder with a tanh encoder and one linear decoder, whose weights are the loadings."""

    symmetric: ClassVar[bool] = False

    average: bool = True
    """Train every setting on the whole window and average them. The paper chooses one."""


class RankAE(Autoencoder):
    """Conlon, Cotter and Kynigakis's autoencoder of ranks, with an elastic net on its code."""

    hidden_layers: Depths = (1,)
    """The numbers of tanh layers on each side of the code."""
    weight_decays: Penalties = (0.0, 1e-5, 1e-4)
    """Multiples of each weight to add to its gradient, as Adam's coupled decay does."""
    code_l1: Penalties = (0.0, 1e-5, 1e-4)
    """δ₁, the penalties on the absolute sum of a period's code."""
    code_l2: Penalties = (0.0, 1e-5, 1e-4)
    """δ₂, the penalties on its sum of squares."""

    @property
    def grid(self) -> list[Setting]:
        axes = product(self.hidden_layers, self.weight_decays, [0.0], self.code_l1, self.code_l2)
        return [Setting(*point) for point in axes] * self.seeds

    def inputs(self, window: Window) -> Encoder:
        return centred_ranks
