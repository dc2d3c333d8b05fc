"""Prints the lowest version that pyproject.toml allows of each dependency, as requirements."""

import re
import tomllib
from pathlib import Path

# PyTorch is too large to install twice, and Chronos would bring it. Chronos also sets higher floors
# than ours for the libraries that fetch and read its weights.
LEFT_OUT = ("torch", "chronos-forecasting", "huggingface-hub", "safetensors")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, lowest = re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()
    if name not in LEFT_OUT:
        print(f"{name}=={lowest}")
