"""A column that knows coming returns is refused whatever its name, and an honest one is not."""

import numpy as np
import pandas as pd
import pytest

from factorsieve import InputError
from factorsieve_adapters import read_panel

RNG = np.random.default_rng(0)
RETURNS = pd.DataFrame(RNG.normal(0, 0.02, (320, 40)), pd.bdate_range("2018", periods=320))
RETURNS = RETURNS.add_prefix("S").rename_axis(index="date", columns="id")
NOISE = RNG.normal(0, 0.02, RETURNS.shape)


def read(signal, **settings):
    table = pd.DataFrame({"r": RETURNS.stack(), "x": signal.stack()}).dropna(subset="r")
    return read_panel(table, kind="returns", asset="id", value="r", **settings)


@pytest.mark.parametrize(
    "signal",
    [
        RETURNS.rolling(10).sum().shift(-10),
        RETURNS.rolling(50).sum().shift(-50),
        RETURNS.shift(-3),
        pd.concat([(0 * RETURNS + NOISE)[:280], RETURNS.shift(-1)[280:]]),
        -RETURNS.shift(-1) + 2.5 * NOISE,
        RETURNS.shift(-1) > 0,
        RETURNS.rolling(20, center=True).mean(),
        (1 + RETURNS).cumprod().shift(-1),
        RETURNS.shift(-1).where(NOISE > 0.025),
        RETURNS.groupby(RETURNS.index.to_period("M")).transform("sum"),
    ],
)
def test_any_form_of_later_returns_is_refused(signal):
    with pytest.raises(InputError, match=r"'x'.*'ignore'|ignore = \['x'\]"):
        read(signal.astype(float))


@pytest.mark.parametrize(
    "signal",
    [
        0.105 * RETURNS.shift(-1) + NOISE,
        0.15 * RETURNS.shift(-1) + NOISE,
        RETURNS.rolling(10).sum(),
        1 / (1 + RETURNS).cumprod(),
    ],
)
def test_honest_signals_stay(signal):
    assert list(read(signal).characteristic_names) == ["x"]


def test_a_lag_that_covers_the_horizon_makes_it_honest():
    signal = RETURNS.rolling(5).sum().shift(-5)
    with pytest.raises(InputError, match="rank correlation"):
        read(signal, lag=4)
    assert list(read(signal, lag=5).characteristic_names) == ["x"]
    market = read(signal, characteristics=[])._market
    assert not market.attributes
    assert "left out" in market.repairs[0].message


@pytest.mark.parametrize("name", ["5D", "ret_lead1m"])
def test_returns_over_several_periods_are_refused_by_name(name):
    table = RETURNS.rolling(5).sum().shift(-5).stack().rename(name).reset_index()
    with pytest.raises(InputError, match="more than one daily period"):
        read_panel(table, kind="forward_returns", asset="id")
