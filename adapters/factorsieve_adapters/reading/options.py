"""The checked settings that describe a user's files. `read_panel` documents them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from factorsieve import Kind, Settings
from factorsieve.data import FrequencyName
from factorsieve_adapters.reading.sizes import LIMITS

Check = Literal["units", "timing"]
DatedBy = Literal["day", "period"]
MAX_AGE = 18
"""The months for which an announced figure holds by default: a year, and a late report."""
_Lag = Annotated[int, Field(le=LIMITS["periods"])]
_Months = Annotated[int, Field(ge=1, le=1200)]


class File(Settings):
    """A path or a frame, and how its text is spelled."""

    path: Any
    date: str | None = None
    table: str | int | None = None
    date_format: str | None = None
    dated_by: DatedBy | None = None
    timezone: str | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"

    @property
    def place(self) -> str:
        """What a message about it begins with."""
        if isinstance(self.path, Mapping):
            return f"the source {self.path.get('use')!r}:"
        return f"{self.path}:" if isinstance(self.path, str) or hasattr(self.path, "parts") else ""


class SeriesFile(File):
    """A risk-free rate, a benchmark or observed factors."""

    column: str | None = None
    columns: tuple[str, ...] | None = None
    kind: Literal["returns", "prices", "yields"] = "returns"
    percent: bool | None = None
    excess: bool | None = None


class CharacteristicsFile(File):
    """A long table of characteristics that is kept apart from the returns."""

    asset: str | None = None
    lagged: bool = False
    max_age: _Months | None = None


class CovariatesFile(File):
    """A wide table of series that forecasters may see."""

    columns: tuple[str, ...] | None = None
    lag: Annotated[_Lag, Field(ge=0)] | Mapping[str, Annotated[_Lag, Field(ge=0)]] = 0
    max_age: _Months = MAX_AGE


class MembersFile(File):
    """A row for each stay of an asset in the universe."""

    asset: str | None = None
    start: str | None = None
    end: str | None = None


class Layout(File):
    """The main table, and what to make of it."""

    kind: Kind
    asset: str | None = None
    value: str | None = None
    characteristics: Sequence[str] | None = None
    attributes: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    tradable: str | None = None
    shortable: str | None = None
    delisting: str | None = None
    price: str | None = None
    lag: _Lag | Mapping[str, _Lag] = 0
    lagged: bool = False
    derive: bool | Sequence[str] = False
    frequency: FrequencyName | None = None
    percent: bool | None = None
    excess: bool | None = None
    trust: Sequence[Check] = ()


def described(source: Any) -> dict[str, Any]:
    """The settings of a file that was given as a path, as a frame or as a table of settings."""
    return dict(source) if isinstance(source, Mapping) and "use" not in source else {"path": source}
