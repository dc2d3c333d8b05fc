"""What a part is handed in place of an input that it does not list in `needs`."""

from typing import NoReturn

from factorsieve.contracts.factors import Factors
from factorsieve.contracts.forecast import Forecast
from factorsieve.errors import PluginError


class _Undeclared:
    """False in a condition, and an error that names the remedy when it is read."""

    _need: str

    def __init__(self) -> None:
        pass

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"<no {self._need}>"

    def __reduce__(self) -> str:
        return f"NO_{self._need.upper()}"

    def __getattribute__(self, name: str) -> object:
        return object.__getattribute__(self, name) if name.startswith("_") else self._refuse(name)

    def _refuse(self, name: str) -> NoReturn:
        raise PluginError(f"it reads {self._need}.{name}, so add {self._need!r} to its `needs`.")


class _NoFactors(_Undeclared, Factors):
    _need = "factors"


class _NoForecast(_Undeclared, Forecast):
    _need = "forecast"


NO_FACTORS: Factors = _NoFactors()
NO_FORECAST: Forecast = _NoForecast()
