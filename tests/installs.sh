#!/usr/bin/env bash
# From the built wheel, in a new environment outside the checkout: run the demo, install and test
# the example plugin, and scaffold, install, test and run a plugin of each kind.
# The argument is a Python that has the package `build`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m build --wheel --outdir "$scratch/dist" "$checkout" >/dev/null
cd "$scratch"
"${PYTHON:-python3}" -m venv env
source env/bin/activate
export PIP_CONSTRAINT="$checkout/constraints.txt" FACTORSIEVE_CACHE="$scratch/cache"
pip install --quiet torch
pip install --quiet dist/*.whl pytest

factorsieve demo --out demo
test -s demo/returns.csv

cp -r "$checkout/examples/factorsieve-garch" garch
kinds=(generator forecaster ranker allocator covariance selector trader cost_model combiner)
for kind in "${kinds[@]}"; do
    factorsieve new-plugin "my_$kind" --kind "$kind" >/dev/null
done
pip install --quiet ./garch "${kinds[@]/#/./my_}"
(cd garch && pytest -q)
for kind in "${kinds[@]}"; do
    (cd "my_$kind" && pytest -q && factorsieve check "my_$kind" >/dev/null && python example.py)
done
