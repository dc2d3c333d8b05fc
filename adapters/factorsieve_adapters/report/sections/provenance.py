"""What was run, in words and in full, and what had to be repaired."""

from collections.abc import Iterator, Mapping
from typing import Any

from factorsieve import Result
from factorsieve_adapters.report.layout import Fold, Section, Table
from factorsieve_adapters.report.lineup import CONTROL
from factorsieve_adapters.report.subject import Subject
from factorsieve_adapters.report.wording import listed

_STEPS = {
    "generator": "factors from",
    "forecaster": "forecasts by",
    "selector": "κ by",
    "allocator": "weights by",
    "trader": "trades by",
}


def terms(subject: Subject) -> Iterator[Section]:
    """What each strategy is, and the words that the page uses."""
    result, names = subject.result, subject.names
    words = {
        "Sharpe ratio": "The yearly return over the risk-free rate, divided by its volatility.",
        "net": "After the costs of trading.",
    }
    if CONTROL in names and len(names) > 1:
        words["the control"] = (
            "The strategy named control: a plain method, on the same data and at the same costs, "
            "that the others must beat to be worth their trouble."
        )
    if result.settings["ensembles"]:
        words["ensemble"] = "A mix of other strategies, with their positions netted before trading."
    if len(result.kappa.columns):
        words["factor"] = (
            "A source of return that many assets share, such as a portfolio that is long small "
            "firms and short large ones. A latent factor is one that a model finds for itself."
        )
    if (result.attributions["part"] == "constant").any():
        words["constant"] = "The factor that holds every asset equally: the market."
    if result.data["selecting"]:
        words["κ (kappa)"] = (
            "How many factors a strategy keeps, from the top of its ranking. κ* is the number that "
            "it chose on a date."
        )
    made_of = [[name, _described(result, name)] for name in names]
    rows = [[word, meaning] for word, meaning in words.items()]
    tables = [Table("Strategies", [], made_of, prose=True), Table("Terms", [], rows, prose=True)]
    yield Section("What was tested", "", [tables])


def sections(subject: Subject) -> Iterator[Section]:
    """Repairs and settings."""
    result = subject.result
    if result.repairs.empty:
        yield Section("Repairs", "", [], ["No repair or fallback was needed."])
    else:
        note = "Every repair and fallback. A saved run lists each date and strategy in run.json."
        yield Section("Repairs", note, [[_repairs(result)]])
    groups = dict(result.settings)
    strategies = groups.pop("strategies") | groups.pop("ensembles")
    groups["data"] = groups.get("data", {}) | {"fingerprint": result.data["fingerprint"]}
    titled = [*groups.items(), ("versions", result.versions)]
    titled += [(f"strategy {name}", strategies[name]) for name in subject.names]
    rest = len(strategies) > len(subject.names)
    note = "Those of the strategies that the figures leave out are in run.json." * rest
    yield Section("Settings", note, [[_settings(title, values)] for title, values in titled])


def _described(result: Result, name: str) -> str:
    if mix := result.settings["ensembles"].get(name):
        combiner = mix["combiner"]["use"]
        return f"A mix of {listed(mix['members'])}, weighted by {combiner}.{_mandate(mix)}"
    parts: Mapping[str, Any] = result.settings["strategies"][name]
    if "saved" in parts:
        return "A strategy of a saved result."
    idle = set() if name in result.data["selecting"] else {"selector"}
    idle |= set() if (result.forecasts["strategy"] == name).any() else {"forecaster"}
    steps = [f"{v} {parts[k]['use']}" for k, v in _STEPS.items() if parts.get(k) and k not in idle]
    said = ", ".join(steps)
    return f"{said[:1].upper()}{said[1:]}.{_mandate(parts)}"


def _mandate(parts: Mapping[str, Any]) -> str:
    limits = [
        key.replace("_", " ") + f" {_spelt(value)}" * (value is not True)
        for key, value in _stated(parts.get("mandate") or {}).items()
    ]
    return f" Its mandate: {'; '.join(limits)}." if limits else ""


def _stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is unset or switched off, in an exposure too."""
    return {
        key: [_stated(each) for each in value] if key == "exposures" else value
        for key, value in settings.items()
        if value is not None and value is not False and value != [] and key != "active"
    }


def _repairs(result: Result) -> Table:
    rows = []
    for (source, message), each in result.repairs.fillna("").groupby(
        ["source", "message"], sort=False
    ):
        dates = sorted(set(each["date"]) - {""})
        when = ", ".join(dates) if len(dates) < 3 else f"{dates[0]} to {dates[-1]}"
        whose = listed([name or "the data" for name in each["strategy"].unique()])
        rows.append([str(source), str(message), whose, f"{each['times'].sum():,}", when])
    return Table("", ["source", "what happened", "to", "times", "when"], rows, prose=True)


def _settings(title: str, values: Mapping[str, object]) -> Fold:
    rows = [[name, _spelt(value)] for name, value in values.items()]
    return Fold(title, [[Table("", [], rows, prose=True)]])


def _spelt(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{key} = {_spelt(each)}" for key, each in value.items() if key != "use"]
        return f"{value.get('use', '')}({', '.join(pairs)})".removesuffix("()")
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    return "unset" if value is None else str(value)
