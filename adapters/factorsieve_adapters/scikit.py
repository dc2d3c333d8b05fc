"""Estimators from outside as components: scikit-learn transformers and covariance estimators."""

import hashlib
import inspect
import json
import pickle
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any, Self

import numpy as np
from pydantic import Field, JsonValue, PositiveInt, field_validator, model_validator

from factorsieve import Bools, Floats, InputError, Model, Panel, Settings, record_repair
from factorsieve_plugins.covariances.history import standardised
from factorsieve_plugins.covariances.shrinkage import WithoutFactors
from factorsieve_plugins.generators.encoding import EncodedModel, Encoding
from factorsieve_plugins.generators.static import LinearModel
from factorsieve_plugins.generators.window import OnReturns, Window, usable_window

_DROPPED = "a factor was dropped, as the returns have too few dimensions"


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} cannot be imported ({error}). In a clone of factorsieve, run: "
            f"pip install '.[{extra}]'"
        ) from None


class Snapshot:
    """An object as it was when given. Its repr, which keys and seeds a component, is by content."""

    def __init__(self, value: object) -> None:
        try:
            self._pickled = pickle.dumps(value)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"It cannot be pickled ({error}). Define its functions and classes at the top "
                "level of a module."
            ) from None
        scalars = ", ".join(
            f"{name}={item!r}"
            for name, item in sorted(getattr(value, "__dict__", {}).items())
            if isinstance(item, str | int | float) and not name.startswith("_")
        )
        self._text = f"{type(value).__name__}({scalars}) #{_digest(value, ())[:32]}"

    def restore(self) -> Any:
        """A new copy of the object."""
        return pickle.loads(self._pickled)

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


def _digest(value: Any, parents: tuple[int, ...]) -> str:
    """Of what pickle would save. Its own bytes vary with addresses and with the order of sets."""
    if id(value) in parents:
        return f"parent {parents.index(id(value))}"
    inside = (*parents, id(value))
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        parts = [repr(value)]
    elif isinstance(value, type | FunctionType | np.ufunc):
        parts = [getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)]
    elif type(value) in (list, tuple):
        parts = [_digest(item, inside) for item in value]
    elif type(value) in (dict, set, frozenset):
        items = value.items() if isinstance(value, dict) else value
        parts = sorted(_digest(item, inside) for item in items)
    elif type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        parts = [str(value.dtype), repr(value.tolist())]
    elif isinstance(recipe := value.__reduce_ex__(4), str):
        parts = [recipe]
    else:
        parts = [_digest([*recipe[:3], *(list(rest or ()) for rest in recipe[3:5])], inside)]
    return hashlib.sha256(repr([type(value).__name__, parts]).encode()).hexdigest()


class Wrapper(Settings):
    """Holds another library's estimator, as an object or as an import string with arguments."""

    estimator: Any
    arguments: dict[str, JsonValue] = Field(default={})
    """Keyword arguments for an import string. A table with `use` in them is built likewise."""

    @field_validator("estimator")
    @classmethod
    def _held(cls, value: Any) -> str | Snapshot:
        if isinstance(value, type):
            return f"{value.__module__}:{value.__qualname__}"
        if isinstance(value, str | Snapshot):
            return value
        if hasattr(value, "__sklearn_clone__"):
            value = value.__sklearn_clone__()
        return Snapshot(value)

    @field_validator("arguments")
    @classmethod
    def _in_order(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return dict(json.loads(json.dumps(value, sort_keys=True)))

    @model_validator(mode="after")
    def _arguments_have_a_use(self) -> Self:
        if self.arguments and isinstance(self.estimator, Snapshot):
            raise InputError("'arguments' go with an import string. Set them on the object.")
        return self

    def build(self, **defaults: Any) -> Any:
        """A new estimator. An import string also gets those of `defaults` that it takes."""
        if isinstance(self.estimator, Snapshot):
            return self.estimator.restore()
        return _construct(self.estimator, self.arguments, defaults)


def _construct(name: str, arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict):
            return value
        rest = {key: item for key, item in value.items() if key != "use"}
        if "use" in value:
            return _construct(value["use"], rest, {})
        return {key: built(item) for key, item in rest.items()}

    given = {key: built(value) for key, value in arguments.items()}
    try:
        factory = resolve_name(name)
        taken = inspect.signature(factory).parameters
        return factory(**{key: defaults[key] for key in defaults if key in taken} | given)
    except (ImportError, AttributeError, TypeError, ValueError, AssertionError) as error:
        raise InputError(f"{name!r} cannot be built: {type(error).__name__}: {error}") from None


def _fit(estimator: Any, values: Floats, rng: np.random.Generator) -> None:
    """Seed every unseeded step and fit. Warnings, such as of no convergence, are recorded."""
    for name, value in sorted(estimator.get_params().items()):
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: int(rng.integers(2**32))})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.fit(values.copy())
    for category in dict.fromkeys(warning.category for warning in caught):
        record_repair(f"{type(estimator).__name__} was used despite a {category.__name__}")


def _checked(wrapper: Wrapper, what: str, *methods: str) -> Any:
    require("sklearn", "sklearn")
    estimator = wrapper.build()
    if lacking := [name for name in ("get_params", *methods) if not hasattr(estimator, name)]:
        raise InputError(
            f"{type(estimator).__name__} is not a scikit-learn {what}: "
            f"it has no method {lacking[0]!r}."
        )
    return estimator


@dataclass(frozen=True)
class _Encoder:
    transformer: Any
    window: Window
    kept: Bools | slice

    def __call__(self, returns: Floats) -> Floats:
        codes = self.transformer.transform(self.window.standardise(returns))
        dense = codes.toarray() if hasattr(codes, "toarray") else codes
        return np.asarray(dense, float)[:, self.kept]


class SklearnGenerator(Wrapper, OnReturns):
    """Factors from any scikit-learn transformer of standardised returns, periods × assets.

    A linear transformer's factors are exact portfolios. Any other's are traded through their
    mimicking portfolios.
    """

    estimator: Any = "sklearn.decomposition:PCA"
    """A transformer or pipeline, or its import string. Each fit takes an unfitted copy."""
    factors: PositiveInt = 5
    """K, where the transformer, or a pipeline's last step, leaves `n_components` unset."""

    @property
    def min_periods(self) -> int:
        return self.factors + 2

    def check(self, panel: Panel) -> None:
        _checked(self, "transformer", "fit", "transform")
        super().check(panel)

    def fit(self, panel: Panel, previous: Any, rng: np.random.Generator) -> Model:
        transformer = _checked(self, "transformer", "fit", "transform")
        window = usable_window(panel, self.coverage)
        last = transformer[-1] if hasattr(transformer, "steps") else transformer
        if last.get_params().get("n_components", 0) is None:
            count = min(self.factors, len(window.returns) - 1, len(window.assets))
            record_repair(_DROPPED, self.factors - count)
            last.set_params(n_components=count)
        _fit(transformer, window.standardise(window.returns), rng)
        encoder = _Encoder(transformer, window, slice(None))
        spread = np.ptp(encoder(window.returns), axis=0)
        if not (moving := spread > 1e-9 * spread.max()).any():
            raise InputError(f"{type(transformer).__name__} gave no factor that moves.")
        record_repair(_DROPPED, int((~moving).sum()))
        encoder = replace(encoder, kept=moving)
        if (portfolios := _exact_portfolios(encoder, window)) is not None:
            return LinearModel.fitted(window, panel.date, portfolios)
        return EncodedModel.fitted(window, panel.date, Encoding.regressed(encoder, window.returns))


def _exact_portfolios(encoder: _Encoder, window: Window) -> Floats | None:
    """The encoder's slopes at the mean, assets × factors, if they reproduce all its codes."""
    step, origin = 0.01 * window.deviation, encoder(window.mean[None])
    slopes = (encoder(window.mean + np.diag(step)) - origin) / step[:, None]
    codes = encoder(window.returns) - origin
    error = np.abs((window.filled - window.mean) @ slopes - codes)
    return slopes if (error <= 1e-7 * np.ptp(codes, axis=0)).all() else None


class SklearnCovariance(Wrapper, WithoutFactors):
    """Any scikit-learn or skfolio covariance estimator, fitted to the window's centred returns."""

    estimator: Any = "sklearn.covariance:OAS"
    """An estimator that sets `covariance_`, or its import string. An unset seed is fixed."""
    standardise: bool = False
    """Fit at unit variances and rescale, for penalties that assume them, as `GraphicalLasso`'s."""

    def check(self, panel: Panel) -> None:
        _checked(self, "covariance estimator", "fit")
        super().check(panel)

    def matrix(self, deviations: Floats) -> Floats:
        estimator = _checked(self, "covariance estimator", "fit")
        values, scale = standardised(deviations) if self.standardise else (deviations, np.ones(1))
        _fit(estimator, values, np.random.default_rng(0))
        if not hasattr(estimator, "covariance_"):
            raise InputError(
                f"{type(estimator).__name__} is not a covariance estimator: "
                "fitting it sets no 'covariance_'."
            )
        return np.asarray(estimator.covariance_ * np.outer(scale, scale))
