"""Prints the lowest version that pyproject.toml allows of each dependency, as requirements."""

import re
import tomllib
from pathlib import Path

# PyTorch is too large to install twice, and Chronos would bring it.
LEFT_OUT = ("torch", "chronos-forecasting")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, lowest = re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()
    if name not in LEFT_OUT:
        print(f"{name}=={lowest}")
