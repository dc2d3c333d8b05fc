"""Which runs repeat one another with other seeds, and how much each setting matters."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from factorsieve.results.result import Result

SEED = "seed"
EFFECT_COLUMNS = ["grid", "setting", "levels", "best", "worst", "gap", "share"]
_SPELT_OUT = re.compile(r"([\w.]+)=((?:[^,()]|\([^)]*\))+)")
_NOT_A_VARIANT = (SEED, "start", "end", "controls", "explain", "batch_fits")


class Repetition(NamedTuple):
    """One run of a strategy or an ensemble."""

    name: str
    """As its result has it."""
    label: str
    """With the result's own name in front, where two results have it."""
    settings: dict[str, Any]
    """But for any seed."""
    seed: str

    @staticmethod
    def of(result: Result, name: str, label: str) -> "Repetition":
        """From a result's record of its settings."""
        tables, shared = result.settings, result.settings.get("backtest", {})
        own = dict(tables.get("strategies", {}).get(name) or tables["ensembles"].get(name, {}))
        seed = shared.get(SEED) if (given := own.pop(SEED, None)) is None else given
        # An ensemble, and a strategy that `combine` replayed, know their seeds only by name.
        named = {key: own[key] for key in ("members", "saved") if key in own}
        own |= {key: unseeded(json.dumps(value)) for key, value in named.items()}
        if "saved" in own:  # and all its settings, which a grid spells out in the name
            own = dict(_SPELT_OUT.findall(unseeded(named["saved"]).partition("[")[2][:-1])) | own
            if base_name(named["saved"]) != named["saved"]:
                own["saved"] = base_name(named["saved"])
        rest = {key: value for key, value in shared.items() if key not in _NOT_A_VARIANT}
        rest["data"] = result.data.get("fingerprint", "")[:8]
        return Repetition(name, label, own | {"backtest": rest}, repr((seed, named)))


def is_grid(result: Result) -> bool:
    """Whether it has so many strategies, or such alike ones, that its best is a selection."""
    names = result.returns.columns
    return len(names) > 8 or sum(base_name(name) != name for name in names) > 1


def base_name(name: str) -> str:
    """The table that a grid's variant came from: `boot` for `boot[factors=3]`."""
    return name.partition("[")[0] if name.endswith("]") else name


def unseeded(name: str) -> str:
    """`boot[factors=3]` for `boot[factors=3,seed=1]`."""
    return re.sub(r"\[seed=\d+\]|(?<=\[)seed=\d+,|,seed=\d+", "", name)


def grouped(runs: Sequence[Repetition]) -> dict[str, list[int]]:
    """By a name for each group, the places of the runs that differ in nothing but their seed."""
    groups: dict[tuple[str, int], list[int]] = {}
    met: Counter[tuple[str, str]] = Counter()
    for place, run in enumerate(runs):
        key = json.dumps(run.settings, sort_keys=True)
        met[key, run.seed] += 1
        groups.setdefault((key, met[key, run.seed]), []).append(place)
    firsts = [runs[places[0]] for places in groups.values()]
    for names in (
        [unseeded(run.name) for run in firsts],
        [unseeded(run.label) for run in firsts],
        [run.label for run in firsts],
    ):
        if len(set(names)) == len(names):
            break
    return dict(zip(names, groups.values(), strict=True))


def effects(
    runs: Sequence[Repetition],
    groups: Mapping[str, Sequence[int]],
    scores: "pd.Series[float]",
    lower_is_better: bool,
) -> pd.DataFrame:
    """For each setting that a grid varies, how far apart the mean scores of its values are.

    `gap` is from the `best` value to the `worst`, and `share` is the part of the scores' variance
    that the setting explains alone. The seed's are those of the repetitions within each group.
    """
    group_of = pd.Series({place: name for name, places in groups.items() for place in places})
    rows = []
    for grid, places in _families(runs).items():
        own = scores[places].dropna()
        if not (total := float(np.square(own - own.mean()).sum())) > 1e-20:
            continue
        repeated = own.groupby(group_of)
        varied = dict(_varied([runs[place].settings for place in own.index], ()))
        for setting, levels in _separable(varied, repeated.ngroups).items():
            by_level = own.groupby(np.array(levels))
            means = by_level.mean().sort_values(ascending=lower_is_better)
            share = np.square(by_level.transform("mean") - own.mean()).sum() / total
            best, worst = means.index[[0, -1]]
            rows.append((grid, setting, len(means), best, worst, np.ptp(means), share))
        if (counts := repeated.size()).max() > 1:
            gap = (repeated.max() - repeated.min())[counts > 1].mean()
            share = np.square(own - repeated.transform("mean")).sum() / total
            rows.append((grid, SEED, counts.max(), "", "", gap, share))
    table = pd.DataFrame(rows, columns=EFFECT_COLUMNS)
    return table.sort_values(["grid", "share"], ascending=[True, False], ignore_index=True)


def _families(runs: Sequence[Repetition]) -> dict[str, list[int]]:
    """Each grid's variants or, where names show no grid, all the strategies."""
    families: dict[str, list[int]] = {}
    for place, run in enumerate(runs):
        if (base := base_name(run.name)) != run.name:
            families.setdefault(base, []).append(place)
    return families or {"": [i for i, run in enumerate(runs) if "members" not in run.settings]}


def _varied(values: Sequence[Any], path: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    """Each setting that differs, with every run's value of it as text."""
    if all(value == values[0] for value in values):
        return
    if all(isinstance(v, dict) and v.get("use") == values[0].get("use") for v in values):
        for key in dict.fromkeys(key for value in values for key in value):
            yield from _varied([value.get(key) for value in values], (*path, key))
    else:
        yield ".".join(path), [_text(value, values) for value in values]


def _text(value: Any, others: Sequence[Any]) -> str:
    """A table is told by its name, and by what sets it apart from others of that name."""
    if not isinstance(value, dict):
        return "none" if value is None else value if isinstance(value, str) else json.dumps(value)
    kin = [
        each for each in others if isinstance(each, dict) and each.get("use") == value.get("use")
    ]
    keys = [key for key in value if any(each.get(key) != value[key] for each in kin)]
    rest = ",".join(f"{key}={_text(value[key], [each.get(key) for each in kin])}" for key in keys)
    return f"{value.get('use', 'set')}" + f"({rest})" * bool(rest)


def _separable(varied: Mapping[str, list[str]], groups: int) -> dict[str, list[str]]:
    """Without settings that only follow from another, such as a generator's default window."""
    kept: dict[str, list[str]] = {}
    for setting, levels in varied.items():
        follows = any(
            len(set(zip(other, levels, strict=True))) == len(set(other)) for other in kept.values()
        )
        if not follows:
            kept[setting] = levels
    # Among several, one that differs in every group cannot be told from the others.
    return {k: v for k, v in kept.items() if len(kept) == 1 or len(set(v)) < groups}
