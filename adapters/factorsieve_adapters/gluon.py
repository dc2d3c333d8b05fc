"""GluonTS models as forecasters, and forecasters as GluonTS predictors."""

import copy
import logging
import random
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from factorsieve import Floats, Forecast, Forecaster, InputError, Panel, Repair, record_repair
from factorsieve.data import Frequency, infer_frequency
from factorsieve.work import Caller
from factorsieve_adapters.scratch import scratch_folder
from factorsieve_adapters.wrapping import Wrapper, require
from factorsieve_plugins import DECILES, Levels, Scaling, values_of

__all__ = ["GluonTS", "as_gluonts_predictor"]

# GluonTS draws from the process's global generators, so threads take turns.
_GLOBAL_STATE = threading.RLock()


class GluonTS(Wrapper, Forecaster):
    """Any univariate GluonTS predictor, or an estimator trained on all factors at each refit."""

    # With the same draws, a run without covariates differs by the covariates alone.
    operational: ClassVar[frozenset[str]] = frozenset({"covariates"})

    estimator: Any = "gluonts.model.npts:NPTSPredictor"
    """An estimator or predictor, or its import string, which gets `freq` and `prediction_length`.

    Of a longer horizon, the first step is used.
    """
    levels: Levels = DECILES
    """The levels of the quantiles."""
    center: Literal["median", "mean"] = "median"
    """The centre of the forecast. A model that gives only quantiles has no mean."""
    covariates: bool = True
    """Give it the data's covariates, standardised and a period late, as `feat_dynamic_real`.

    An import string also gets their count, as `num_feat_dynamic_real` or `dynamic_dims`.
    """

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"covariates"} if self.covariates else ())

    def check(self, panel: Panel) -> None:
        with _seeded(np.random.default_rng(0)):
            self._model(_alias(panel.frequency), self.covariates * panel.covariates.shape[1])

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        trained = self.train(history, copy.deepcopy(rng), covariates)
        return trained.forecast(history, rng, covariates)

    def train(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> "Trained":
        dates = pd.DatetimeIndex(history.index)
        freq = _alias(infer_frequency(dates, np.asarray((dates[1:] - dates[:-1]).days)))
        given = values_of(covariates if self.covariates else None, history)
        scaling = Scaling.of(given)
        with _seeded(rng):
            model = self._model(freq, given.shape[1])
            if not hasattr(model, "predict"):
                model = _train(model, _dataset(history, freq, scaling(given), 0))
        return Trained(model, freq, self.levels, self.center, scaling)

    def _model(self, freq: str, covariates: int) -> Any:
        require("gluonts", "gluonts")
        from gluonts.model import Estimator, Predictor

        counts = {"num_feat_dynamic_real": covariates, "dynamic_dims": [covariates]}
        model = self.build(freq=freq, prediction_length=1, **(counts if covariates else {}))
        name = type(model).__name__
        if not isinstance(model, Estimator | Predictor):
            raise InputError(f"{name} is neither a GluonTS estimator nor a GluonTS predictor.")
        if getattr(model, "lead_time", 0):
            raise InputError(f"{name} skips the next period. Set its lead_time to 0.")
        return model


@dataclass(frozen=True)
class Trained:
    """A GluonTS predictor. One call sees the factors of one date."""

    predictor: Any
    freq: str
    levels: tuple[float, ...]
    center: Literal["median", "mean"]
    scaling: Scaling

    def forecast(
        self,
        history: pd.DataFrame,
        rng: np.random.Generator,
        covariates: pd.DataFrame | None = None,
    ) -> Forecast:
        given = self.scaling(values_of(covariates if len(self.scaling.mean) else None, history))
        # Sampling may be put off until a statistic is read, so that is seeded too.
        with _seeded(rng):
            dataset = _dataset(history, self.freq, given, self.predictor.prediction_length)
            answers = self.predictor.predict(dataset)
            table = np.array([self._first_step(answer) for answer in answers], float).T
        return Forecast(
            pd.Series(table[0], history.columns),
            pd.DataFrame(table[1:], list(self.levels), history.columns),
        )

    def _first_step(self, answer: Any) -> list[float]:
        if self.center == "mean" and "mean" not in getattr(answer, "forecast_keys", ["mean"]):
            raise InputError("the model gives quantiles and no mean. Set center = 'median'.")
        paths = [getattr(answer, self.center), *map(answer.quantile, self.levels)]
        return [path[0].item() for path in paths]


def _alias(frequency: Frequency) -> str:
    return "B" if frequency.name == "daily" and frequency.per_year < 365 else frequency.alias


def _dataset(
    history: pd.DataFrame, freq: str, covariates: Floats, ahead: int
) -> list[dict[str, Any]]:
    # GluonTS knows no holidays. Counting back from the end keeps the latest dates right.
    start = pd.Period(history.index[-1], freq) - (len(history) - 1)
    # Each period has what was known when it began, and all those ahead have the latest figures.
    known = np.vstack([0 * covariates[:1], covariates[:-1], covariates[-1:].repeat(ahead, axis=0)])
    features = {"feat_dynamic_real": known.T.astype(np.float32)} if known.size else {}
    return [
        {"start": start, "target": column.to_numpy(np.float32), "item_id": str(name)} | features
        for name, column in history.items()
    ]


def _train(estimator: Any, dataset: list[dict[str, Any]]) -> Any:
    """Train quietly, with Lightning's checkpoints in a temporary folder."""

    def note(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("Recovering from a checkpoint"):
            record_repair("training failed, and GluonTS went back to its best checkpoint")
        return True

    with scratch_folder() as folder, ExitStack() as undo:
        if hasattr(estimator, "trainer_kwargs"):
            quiet = dict.fromkeys(("logger", "enable_progress_bar", "enable_model_summary"), False)
            estimator.trainer_kwargs = {
                "default_root_dir": folder,
                "devices": 1,  # Lightning would take every GPU
                **quiet,
                **estimator.trainer_kwargs,
            }
            lightning = logging.getLogger("lightning.pytorch")
            undo.callback(lightning.setLevel, lightning.level)
            lightning.setLevel(logging.WARNING)
            trainer = logging.getLogger("gluonts.torch.model.estimator")
            undo.callback(trainer.removeFilter, note)
            trainer.addFilter(note)
        return estimator.train(dataset)


@contextmanager
def _seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and put their states back after."""
    import torch

    seed = int(rng.integers(2**32))
    # By default PyTorch would start CUDA on every GPU, to save its generator.
    in_use = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    with (
        _GLOBAL_STATE,
        torch.random.fork_rng(in_use),
        warnings.catch_warnings(),
        ExitStack() as undo,
    ):
        # These concern GluonTS's own code, and would be shown again on every date.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", "You defined a `valid|Using a non-tuple|.*LeafSpec")
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        torch.cuda.manual_seed(seed)
        if torch.backends.mps.is_available():
            torch.mps.manual_seed(seed)
        yield


def as_gluonts_predictor(forecaster: Forecaster | str | Mapping[str, Any], seed: int = 0) -> Any:
    """A forecaster, or its name, as a GluonTS `Predictor` with `prediction_length` 1.

    Series that cover the same periods are trained on and forecast together, and never meet any
    other. The centre is stored as GluonTS's `mean`. Fallbacks gather in the predictor's `repairs`.
    """
    require("gluonts", "gluonts")
    from gluonts.model import Predictor

    component: Forecaster = TypeAdapter(Forecaster).validate_python(forecaster)

    class ForecasterPredictor(Predictor):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__(prediction_length=1)
            self.repairs: list[Repair] = []

        def predict(self, dataset: Iterable[Mapping[str, Any]], **_: Any) -> Iterator[Any]:
            caller = Caller(component, ["GluonTS"], seed, self.repairs)
            entries = list(dataset)
            spans: dict[tuple[pd.Period, int], dict[int, Mapping[str, Any]]] = {}
            for position, entry in enumerate(entries):
                spans.setdefault((entry["start"], len(entry["target"])), {})[position] = entry
            answers: dict[int, Any] = {}
            for (start, length), group in spans.items():
                answers |= _predict(
                    component, caller, group, pd.period_range(start, periods=length)
                )
            return (answers[position] for position in range(len(entries)))

    return ForecasterPredictor()


def _predict(
    forecaster: Forecaster,
    caller: Caller,
    group: Mapping[int, Mapping[str, Any]],
    periods: pd.PeriodIndex,
) -> dict[int, Any]:
    """A `QuantileForecast` for each entry of a group that covers `periods`."""
    from gluonts.model.forecast import QuantileForecast

    for position, entry in group.items():
        target = np.asarray(entry["target"])
        if (
            target.ndim != 1
            or len(target) < forecaster.min_periods
            or not np.isfinite(target).all()
        ):
            raise InputError(
                f"The series {entry.get('item_id', position)!r} must be univariate, have no gaps "
                f"and cover at least {forecaster.min_periods} periods."
            )
    dates = periods.to_timestamp(how="end").normalize()
    values = np.column_stack([entry["target"] for entry in group.values()])
    history = pd.DataFrame(values, dates, dtype=float)
    with caller.on(date := dates[-1]):
        answer = forecaster.once(history, caller.rng(date))
    table = np.vstack([answer.center, answer.quantiles])
    keys = ["mean", *map(str, answer.quantiles.index)]
    return {
        position: QuantileForecast(table[:, [k]], periods[-1] + 1, keys, entry.get("item_id"))
        for k, (position, entry) in enumerate(group.items())
    }
