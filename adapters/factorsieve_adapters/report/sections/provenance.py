"""How the result came about."""

from collections.abc import Iterator

from factorsieve_adapters.report import tables
from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.subject import Subject


def sections(subject: Subject) -> Iterator[Section]:
    """Repairs and settings."""
    result = subject.result
    if result.repairs.empty:
        yield Section("Repairs", "", [], ["No repair or fallback was needed."])
    else:
        note = "Every repair and fallback. A saved run lists each date in run.json."
        yield Section("Repairs", note, [[tables.repairs(result)]])
    groups = dict(result.settings)
    strategies = groups.pop("strategies") | groups.pop("ensembles")
    groups["data"] = groups.get("data", {}) | {"fingerprint": result.data["fingerprint"]}
    titled = [*groups.items(), ("versions", result.versions)]
    if len(strategies) > len(subject.names):
        titled.append(("strategies", strategies))
    else:
        titled += [(f"strategy {name}", parts) for name, parts in strategies.items()]
    yield Section("Settings", "", [[tables.settings(title, values)] for title, values in titled])
