"""How every generator describes its factors."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from factorsieve.arrays import Bools, Floats, read_only
from factorsieve.contracts.labelled import finite_values, positions_of
from factorsieve.data.cross_section import CrossSection
from factorsieve.errors import PluginError

Part = Literal["portfolios", "loadings", "residuals"]
"""The name of an optional part of `Factors`, which a generator may provide."""
_Lazy = pd.DataFrame | Callable[[], pd.DataFrame] | None


class Factors:
    """K factors as seen on one date.

    Each part but `returns` may be a function without arguments, called once and only if the
    part is asked for, or be left out if the model has no such thing. Factors are matched by
    their labels, so a part may give them in any order.

    A model whose loadings are a function of the characteristics may give it as `loadings_from`,
    for their importance. It maps any rows like those of `panel.section.ranked`, each on its own,
    to an array with a column for each factor, in the order of `returns`.
    """

    def __init__(
        self,
        returns: pd.DataFrame,
        *,
        portfolios: _Lazy = None,
        loadings: _Lazy = None,
        residuals: _Lazy = None,
        covariance: _Lazy = None,
        loadings_from: Callable[[Floats], Floats] | None = None,
    ) -> None:
        values = finite_values(returns, pd.DataFrame, "the factor returns")
        if not values.size:
            raise PluginError(f"the factor returns are empty, with the shape {values.shape}.")
        self.names: pd.Index = returns.columns
        self.dates: pd.Index = returns.index
        self._ready = {"returns": pd.DataFrame(values, self.dates, self.names, copy=False)}
        self._loadings_from = loadings_from
        self._given: dict[str, _Lazy] = {
            "portfolios": portfolios,
            "loadings": loadings,
            "residuals": residuals,
            "covariance": self._sample_covariance if covariance is None else covariance,
        }

    @property
    def returns(self) -> pd.DataFrame:
        """Excess returns so far, dates × factors."""
        return self._part("returns")

    @property
    def portfolios(self) -> pd.DataFrame:
        """The asset weights that earn each factor over the next period, assets × factors."""
        return self._part("portfolios")

    @property
    def loadings(self) -> pd.DataFrame:
        """Each asset's exposure to each factor, assets × factors. It may lack full rank."""
        return self._part("loadings")

    @property
    def residuals(self) -> pd.DataFrame:
        """What the factors leave unexplained, dates × assets; NaN where a return is missing."""
        return self._part("residuals")

    @property
    def covariance(self) -> pd.DataFrame:
        """Factors × factors: the model's own, or else the sample one. It may lack full rank."""
        return self._part("covariance")

    def has(self, part: Part) -> bool:
        """Whether the model gives that part."""
        return self._given[part] is not None

    @property
    def has_loadings_from(self) -> bool:
        """Whether the model gives its loadings as a function of the characteristics."""
        return self._loadings_from is not None

    def loadings_from(self, z: Floats) -> Floats:
        """The loadings, rows × factors, of assets with these ranked characteristics, rows × P."""
        if self._loadings_from is None:
            raise PluginError("it needs the generator's loadings_from, but there is none.")
        values, shape = np.asarray(self._loadings_from(z), np.float64), (len(z), len(self.names))
        if values.shape != shape:
            raise PluginError(f"loadings_from must give the shape {shape}, not {values.shape}.")
        if not np.isfinite(values).all():
            raise PluginError("loadings_from must give finite values.")
        return values

    def computed(self) -> tuple[pd.DataFrame, ...]:
        """The returns, and the parts that have been asked for so far."""
        return tuple(self._ready[part].copy(deep=False) for part in sorted(self._ready))

    def description(self, section: CrossSection) -> dict[str, pd.DataFrame]:
        """What the factors are made of, as far as the model says.

        `portfolios` and `loadings` are by asset. `tilts` is by characteristic: the correlation
        of each portfolio's weights with that characteristic's ranks.
        """
        given = [part for part in ("portfolios", "loadings") if self._given[part] is not None]
        parts = {part: self._part(part) for part in given}
        if "portfolios" in parts and len(section.assets) and len(section.columns) > 1:
            weights = parts["portfolios"].reindex(section.assets, fill_value=0.0).to_numpy()
            ranks, weights = (_unit_columns(each) for each in (section.ranked[:, :-1], weights))
            parts["tilts"] = pd.DataFrame(ranks.T @ weights, section.columns[:-1], self.names)
        return parts

    def _sample_covariance(self) -> pd.DataFrame:
        values = np.atleast_2d(np.cov(self.returns.to_numpy(), rowvar=False))
        return pd.DataFrame(values, self.names, self.names, copy=False)

    def _part(self, part: str) -> pd.DataFrame:
        if part not in self._ready:
            given, what = self._given[part], f"the generator's {part}"
            if given is None:
                raise PluginError(f"it needs {what}, but the generator gives none.")
            table = given if isinstance(given, pd.DataFrame) or not callable(given) else given()
            values = finite_values(table, pd.DataFrame, what, gaps=part == "residuals")
            index, columns = table.index, table.columns
            if part != "residuals" and columns is not self.names:
                values, columns = values[:, positions_of(self.names, columns, what)], self.names
            if part == "covariance":
                values, index = values[positions_of(self.names, index, what)], self.names
            self._ready[part] = pd.DataFrame(read_only(values), index, columns, copy=False)
        # Several plugins read each part. Whatever one does to its table, the others keep theirs.
        return self._ready[part].copy(deep=False)


def _unit_columns(values: Floats) -> Floats:
    centred = values - values.mean(axis=0, dtype=np.float64)
    norms = np.linalg.norm(centred, axis=0)
    # Equal weights differ by rounding, which would correlate with something.
    varies = norms > 1e-5 * np.linalg.norm(values, axis=0)
    return np.asarray(centred / np.where(varies, norms, np.inf))


def is_constant(history: pd.DataFrame) -> Bools:
    """Whether each column never moves, but for rounding."""
    values = history.to_numpy()
    if (np.ptp(values[-8:], axis=0) > 1e-6).all():  # the usual case needs no pass over all dates
        return np.zeros(values.shape[1], dtype=bool)
    return np.asarray(np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0))
