"""`new-plugin`: a small installable package with one working method."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from factorsieve import InputError
from factorsieve.contracts import installed

# How each kind takes its place in an experiment: in Python, and in a file.
_USES = {
    "generator": ('Strategy(generator="{name}")', 'generator = "{name}"'),
    "covariance": (
        'Strategy(allocator={{"use": "min_variance", "covariance": "{name}"}})',
        'allocator = {{ use = "min_variance", covariance = "{name}" }}',
    ),
    "cost_model": ('Strategy(generator="managed", allocator="tangency")', 'costs = "{name}"'),
    "combiner": (
        'Ensemble(members=["plain", "other"], combiner="{name}")',
        'members = ["plain", "other"]\ncombiner = "{name}"',
    ),
}
_TABLES = {"combiner": "ensembles.mine", "cost_model": "backtest"}
_USUAL = ('Strategy(generator="managed", {kind}="{name}")', '{kind} = "{name}"')
_IMPORTS = {"combiner": "Ensemble, Strategy, backtest", "forecaster": "Strategy, backtest, score"}
_SCORING = '    print(score(market(), "{name}", generator="managed", start="2004-01"))\n'

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{module}"
version = "0.1.0"
description = "A {noun} for factorsieve"
readme = "README.md"
requires-python = ">=3.11"
dependencies = []  # besides factorsieve, which must already be installed

[project.optional-dependencies]
test = ["pytest"]

[project.entry-points.factorsieve]
{module} = "{module}"

[tool.pytest.ini_options]
pythonpath = ["."]
""",
    "README.md": """\
# {name}

A {noun} for factorsieve. Its method is in `src/{module}/__init__.py`.

In the environment that has factorsieve:

```sh
pip install -e '.[test]'
pytest
factorsieve check {kind}/{name}
python example.py
```

In an experiment file:

```toml
[{table}]
{toml}
```
""",
    "example.py": '''\
"""Runs the plugin on a simulated market, beside two built-in strategies."""

from factorsieve import {imports}, simulate_market
from factorsieve_adapters import read_panel


def market():
    table = simulate_market(assets=100, periods=96)
    return read_panel(table, kind="forward_returns", asset="asset", value="next_return")


def run():
    strategies = {{
        "plain": Strategy(generator="managed"),
        "other": Strategy(generator="pca"),
        "mine": {python},
    }}
    return backtest(market(), strategies, start="2004-01", {costs})


if __name__ == "__main__":
{scoring}    print(run())
''',
    "tests/test_{module}.py": """\
from example import run

from factorsieve.checks import conformance_test

test_conformance = conformance_test("{kind}/{name}")


def test_it_trades_in_every_period():
    returns = run().returns["mine"]
    assert len(returns) == 49
    assert (returns != 0).all()
""",
}


def new_plugin(name: str, kind: str, parent: Path = Path()) -> Path:
    """Write the package into `parent/name`, and give that folder."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise InputError(f"{name!r} cannot name a plugin. Use letters, digits, _ and -: my_method.")
    words = re.split(r"[_-]", name)
    module, folder = "_".join(["factorsieve", *words]).lower(), parent / name
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another name, or move it.")
    if find_spec(module) or any((e.kind, e.name) == (kind, name) for e in installed().entries):
        raise InputError(f"The name {name!r} is taken by an installed plugin. Choose another.")

    python, toml = (use.format(name=name, kind=kind) for use in _USES.get(kind, _USUAL))
    values = {"name": name, "kind": kind, "module": module, "python": python, "toml": toml}
    values["noun"] = kind.replace("_", " ")
    values["table"] = _TABLES.get(kind, "strategies.mine")
    values["costs"] = f'costs="{name}"' if kind == "cost_model" else "cost_bps=10"
    values["imports"] = _IMPORTS.get(kind, "Strategy, backtest")
    values["scoring"] = _SCORING.format(name=name) if kind == "forecaster" else ""
    texts = {path.format(**values): text.format(**values) for path, text in _FILES.items()}
    source = (files("factorsieve_adapters.cli.templates") / f"{kind}.py").read_text(
        encoding="utf-8"
    )
    cls = "".join(word.capitalize() for word in [*words, *kind.split("_")])
    texts[f"src/{module}/__init__.py"] = source.replace("Method", cls).replace(
        '"NAME"', f'"{name}"'
    )
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder
