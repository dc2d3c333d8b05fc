"""What a column's name plainly says about its contents."""

import re
from unicodedata import normalize

_RETURN = {"r", "ret", "rets", "return", "returns", "exret", "xret"}
_AHEAD = {"lead", "next", "fwd", "forward", "future", "ahead"}
_ESTIMATE = {"pred", "predicted", "expected", "exp", "forecast", "est", "implied", "hat"}
_EXCESS = {"exc", "excess", "exret", "xret", "excret", "retrf", "mktrf", "rmrf"}
PRICE_FIELDS = ("adj close", "adjusted close", "adjusted", "close", "px last")
"""The fields of a quote that serve as its price, best first."""
ASSET_NAMES = ("asset", "ticker", "symbol", "id", "permno", "code", "con code", "instrument")
START_NAMES = ("start", "start date", "from", "from date", "in date", "mbrstartdt", "date added")
END_NAMES = (
    "end",
    "end date",
    "to",
    "thru",
    "to date",
    "out date",
    "ending",
    "mbrenddt",
    "date removed",
)
_PER_YEAR = {"d": 252, "w": 52, "m": 12, "y": 1}
_PUBLISHED = re.compile(
    r"\bann|announc|pub|fil(ed|ing)|releas|avail|disclos|accept|rdq|notice|known"
)
_UNRELATED = re.compile(
    r"next|expected|delist|expir|matur|updat|until|valid|thru|link|name|\bex\b|pay"
)
_PERIOD_END = re.compile(r"\bend|enddate|fiscal|period|datadate|stat ?date|quarter")


def as_name(cell: object) -> str:
    """A name as typed, with each accent in the one form that lets two files match."""
    return normalize("NFC", str(cell).strip())


def plain(name: object) -> str:
    """A name without regard to case, spacing or underscores."""
    return " ".join(str(name).replace("_", " ").split()).casefold()


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def says_excess(name: str) -> bool:
    """Whether the risk-free rate is already off, as in `ret_exc_lead1m` and `Mkt-RF`."""
    words = _words(name)
    if words[:1] == ["exc"] and not _RETURN.intersection(words):
        return False  # EXC is a ticker
    less_rate = words[-1:] == ["rf"] and words[0] in {"mkt", "market", "rm", *_RETURN}
    return less_rate or bool(_EXCESS.intersection(words))


def says_next_return(name: str) -> bool:
    """Whether it is a later period's return, as `ret_lead1m` is, and no estimate of one."""
    words = set(_words(name))
    ratio = {"on", "equity", "assets"} & words
    return bool(words & _RETURN and words & _AHEAD and not words & _ESTIMATE and not ratio)


def says_date(name: str) -> bool:
    """Whether it is a day, as `ann_date` and `rdq` are."""
    return bool(re.search(r"date|dt$|day$", plain(name)) or _PUBLISHED.search(plain(name)))


def says_publication(name: str) -> bool | None:
    """Whether a column of dates is the day of publication; None if its name does not tell."""
    if _UNRELATED.search(plain(name)):
        return False
    return True if _PUBLISHED.search(plain(name)) else None


def says_period_end(name: str) -> bool:
    """Whether a column of dates is the end of the period that its row describes."""
    return bool(_PERIOD_END.search(plain(name))) and not says_publication(name)


def years_spanned(name: str) -> float | None:
    """The horizon that a return's name states, as `5D` and `ret_lead3m` do."""
    found = re.findall(r"(?<![\d.])(\d+) ?([dwmy])\b", plain(name))
    return int(found[0][0]) / _PER_YEAR[found[0][1]] if len(found) == 1 else None
