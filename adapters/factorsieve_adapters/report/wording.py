"""Numbers and names as they read on the page."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

_SETTING = re.compile(r",(?=[\w.]+=)")


def number(value: Any, form: str) -> str:
    """A number in a format such as `.1%`, with a true minus sign; a dash if it is undefined."""
    if not math.isfinite(value):
        return "–"
    if abs(value) >= 1e7:
        return f"{value:.1e}".replace("-", "−")
    sign, rest = ("+", form[1:]) if form.startswith("+") else ("", form)
    return format(float(value), f"{sign}z{rest}").replace("-", "−")


def listed(names: Sequence[str]) -> str:
    """Strategies as they read in a sentence: by name, or by count if there are many."""
    if len(names) > 4:
        return f"{len(names)} strategies"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def labels(names: Iterable[object]) -> list[str]:
    """Names for a figure. A grid's lose the settings that all of them share; none is cut."""
    whole = [str(name) for name in names]
    parts = [name.removesuffix("]").partition("[") for name in whole]
    sizes = Counter(stem for stem, _, _ in parts)
    uses = Counter((stem, each) for stem, _, rest in parts for each in _SETTING.split(rest))
    short = [
        f"{stem}[{', '.join(own)}]"
        if (own := [s for s in _SETTING.split(rest) if s and uses[stem, s] < sizes[stem]])
        else name
        for name, (stem, _, rest) in zip(whole, parts, strict=True)
    ]
    return short if len(set(short)) == len(set(whole)) else whole
