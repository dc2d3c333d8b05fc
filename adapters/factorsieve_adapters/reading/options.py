"""The checked settings that describe a user's files. `read_panel` documents them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from factorsieve import Kind, Settings
from factorsieve.data import FrequencyName

Check = Literal["units", "timing"]


class File(Settings):
    """A path or a frame, and how its text is spelled."""

    path: Any
    date: str | None = None
    table: str | int | None = None
    date_format: str | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"

    @property
    def place(self) -> str:
        """What a message about it begins with."""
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
    lagged: bool | None = None


class Layout(File):
    """The main table, and what to make of it."""

    kind: Kind
    asset: str | None = None
    value: str | None = None
    characteristics: Sequence[str] | None = None
    attributes: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    lag: int | Mapping[str, int] = 0
    lagged: bool = False
    derive: bool | Sequence[str] = False
    frequency: FrequencyName | None = None
    percent: bool | None = None
    excess: bool | None = None
    trust: Sequence[Check] = ()


def described(source: Any) -> dict[str, Any]:
    """The settings of a file that was given as a path, as a frame or as a table of settings."""
    return dict(source) if isinstance(source, Mapping) else {"path": source}
