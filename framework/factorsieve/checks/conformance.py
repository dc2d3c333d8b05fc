"""The conformance kit: what every component must do, whatever its method."""

import pickle
import random
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorsieve.checks.probes import Answer, EditedInputError, trial
from factorsieve.checks.scenes import Scene
from factorsieve.contracts.answers import factors_of
from factorsieve.contracts.component import Component, components_in
from factorsieve.contracts.forecast import CROSSED
from factorsieve.contracts.forecaster import first_extras, handing
from factorsieve.contracts.registry import installed
from factorsieve.errors import InputError, PluginError
from factorsieve.repairs import collected_repairs
from factorsieve.work.threads import one_blas_thread


class Finding(NamedTuple):
    """One check's outcome. `problem` is None if it passed, and otherwise says what to change."""

    check: str
    problem: str | None


def check(component: Component | type[Component] | str, **parameters: Any) -> list[Finding]:
    """Run the kit on a component, its class, its name, `KIND/NAME` or `module:Class`.

    `parameters` go to the class. There is a `Finding` for each check, whose `problem` is None if it
    passed. If the component breaks its contract on ordinary data or does not repeat itself, the
    later checks, which would all fail for that reason, are not run.
    """
    kit = _Kit(_instance(component, parameters))
    findings = []
    with one_blas_thread():
        for name, (method, advice) in _CHECKS.items():
            findings.append(Finding(name, _problem(method, kit, advice)))
            if findings[-1].problem and method in (_Kit.inputs, _Kit.contract, _Kit.same_seed):
                break
    return findings


def conformance_test(component: Component | type[Component] | str, **parameters: Any) -> Any:
    """The kit as a pytest test: `test_conformance = conformance_test("my_plugin")`."""

    def test() -> None:
        __tracebackhide__ = True
        if failed := [finding for finding in check(component, **parameters) if finding.problem]:
            raise AssertionError("\n".join(f"{name}: {problem}" for name, problem in failed))

    return test


def _instance(component: Any, parameters: dict[str, Any]) -> Component:
    if isinstance(component, str):
        component = installed().resolve(None, component)
    instance = component(**parameters) if isinstance(component, type) else component
    if not isinstance(instance, Component):
        raise InputError(f"{component!r} is not a factorsieve component.")
    return instance


def _problem(method: Callable[["_Kit"], None], kit: "_Kit", advice: str) -> str | None:
    try:
        method(kit)
    except (PluginError, InputError) as error:
        return f"{str(error)[0].upper()}{str(error)[1:]} {advice}".strip()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        source = getattr(sys.modules.get(type(kit.component).__module__), "__file__", None)
        frame = next((each for each in reversed(frames) if each.filename == source), frames[-1])
        where = f"{frame.filename}, line {frame.lineno}"
        return f"It raised {type(error).__name__}: {error} ({where}). {advice}".strip()
    return None


def distance(first: Answer, second: Answer) -> tuple[float, str]:
    """The largest relative difference between two answers, matched by label, and where it is."""
    distances = []
    for name, table in first.items():
        other = second[name]
        if any(set(a) != set(b) for a, b in zip(table.axes, other.axes, strict=True)):
            return np.inf, name
        a, b = (np.nan_to_num(each.to_numpy(float)) for each in (table, other.reindex_like(table)))
        distances.append((float(np.linalg.norm(a - b) / (np.linalg.norm(a) or 1)), name))
    return max(distances)


class _Kit:
    def __init__(self, component: Component) -> None:
        self.component = component
        needs = [getattr(part, "min_periods", 2) for part in components_in(component)]
        self.shortest: int = max(needs)
        self.scene = Scene(history=max(Scene.history, self.shortest))
        self.fields = repr((vars(component), component.__pydantic_private__))

    def run(self, seed: int = 0, fast: bool = False, **changes: Any) -> Answer:
        return trial(self.component, self.scene.with_(**changes), seed, fast)

    @cached_property
    def plain(self) -> Answer:
        self.component.check(self.scene.past())
        return self.run()

    def expect(self, answer: Answer, when: str, tolerance: float = 1e-12) -> None:
        gap, name = distance(self.plain, answer)
        if gap > tolerance:
            raise PluginError(f"its answer ({name}) changed by {gap:.2%} {when}.")

    def inputs(self) -> None:
        try:
            self.plain  # noqa: B018
        except EditedInputError:
            raise
        except Exception:
            return  # the next check reports it

    def contract(self) -> None:
        self.plain  # noqa: B018

    def ordered_quantiles(self) -> None:
        if self.component.kind == "forecaster":
            forecaster: Any = self.component
            history, rng = self.scene.series(), np.random.default_rng(0)
            with collected_repairs():
                extras = first_extras(forecaster, history, rng, self.scene.covariates())
                forecast = handing(forecaster.forecast, history, rng, extras)
            if (np.diff(forecast.quantiles.sort_index().to_numpy(), axis=0) < 0).any():
                raise PluginError(f"a higher level has a lower quantile, so {CROSSED}.")

    def units(self) -> None:
        answer, kind = self.plain, self.component.kind
        if kind == "forecaster":
            farthest = np.maximum(answer["center"].abs(), answer["quantiles"].abs().max())
            if (ratio := (farthest / self.scene.series().std()).median()) > 10:
                raise PluginError(f"it forecasts returns of {ratio:.0f} standard deviations.")
        elif kind == "covariance":
            sample = self.scene.past().returns.var().median()
            if (ratio := np.median(np.diag(answer["covariance"])) / sample) > 8:
                raise PluginError(f"its variances are {ratio:.0f} times those of the returns.")
        elif kind == "cost_model":
            for name, most in {"buy": 0.04, "sell": 0.04, "borrow": 0.4}.items():
                if (rate := answer[name].median()) > most:
                    raise PluginError(f"its {name} rate is {rate:g}, which is {rate:.0%}.")

    def same_seed(self) -> None:
        before = _global_random_state()
        again = self.run()
        if _global_random_state() != before:
            raise PluginError("it draws from, or reseeds, a global random generator.")
        self.expect(again, "when it was called again with the same data and seed")

    def no_state(self) -> None:
        other = self.run(seed=1, history=self.scene.history + 7)
        self.expect(self.run(), "after a call on other data")
        if repr((vars(self.component), self.component.__pydantic_private__)) != self.fields:
            raise PluginError("it stored something on itself.")
        fresh = _in_a_new_process(self.component, self.scene.with_(history=self.scene.history + 7))
        if fresh is not None and distance(fresh, other)[0] > 1e-9:
            raise PluginError("a new process gives another answer than this one, used before.")

    def order(self) -> None:
        # A method that draws random numbers may spend them on other assets, as another seed would.
        luck = max(distance(self.plain, self.run(seed))[0] for seed in (1, 2))
        self.expect(
            self.run(shuffled=True), "when the same data came in another order", 1e-3 + 3 * luck
        )

    def pickling(self) -> None:
        copy = pickle.loads(pickle.dumps(self.component))
        self.expect(trial(copy, self.scene), "after pickling")
        if self.component.kind == "generator":
            model = copy.fit(self.scene.past(), None, np.random.default_rng(0))
            returns = factors_of(pickle.loads(pickle.dumps(model)), self.scene.past()).returns
            if not np.allclose(returns, self.plain["returns"]):
                raise PluginError("its model gives other factors after pickling.")

    def short_history(self) -> None:
        try:
            self.component.check(Scene(history=self.shortest).past())
        except InputError:
            return  # a clear refusal before any work is as good
        self.run(history=self.shortest)

    def constant_series(self) -> None:
        self.run(constant=True)

    def changing_assets(self) -> None:
        self.run(ragged=True)

    def fast_path(self) -> None:
        self.expect(self.run(fast=True), "on its fast path", 1e-4)


def _global_random_state() -> bytes:
    torch = sys.modules.get("torch")
    state = random.getstate(), np.random.get_state(), torch and torch.get_rng_state().tolist()
    return pickle.dumps(state)


_REMOTE = """
import pickle, sys
out, sys.stdout = sys.stdout.buffer, sys.stderr
sys.path[:] = pickle.load(sys.stdin.buffer)
from factorsieve.checks.probes import trial
from factorsieve.work.threads import one_blas_thread
with one_blas_thread():
    pickle.dump(trial(*pickle.load(sys.stdin.buffer), seed=1), out)
"""


def _in_a_new_process(component: Component, scene: Scene) -> Answer | None:
    """None where another process cannot import it, as with a class from a notebook."""
    try:
        request = pickle.dumps(sys.path) + pickle.dumps((component, scene))
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    done = subprocess.run([sys.executable, "-c", _REMOTE], input=request, capture_output=True)
    answer: Answer | None = None if done.returncode else pickle.loads(done.stdout)
    return answer


_CHECKS: dict[str, tuple[Callable[[_Kit], None], str]] = {
    "inputs left unchanged": (_Kit.inputs, "Work on a copy: other strategies share these inputs."),
    "shapes, labels and finite values": (_Kit.contract, ""),
    "ordered quantiles": (_Kit.ordered_quantiles, "Build it with Forecast.from_quantiles."),
    "answers in decimals": (
        _Kit.units,
        "Answer in decimals for one period, not in percent or basis points: 0.01 is 1%. If it "
        "scales its inputs, scale its answer back.",
    ),
    "the same result from the same seed": (
        _Kit.same_seed,
        "Take random numbers from the `rng` argument or, where there is none, a generator with a "
        "fixed seed. Keep nothing between calls, on the class or in the module.",
    ),
    "no state between calls": (
        _Kit.no_state,
        "Keep fitted state in what the method returns, not on the class, the module or self.",
    ),
    "indifference to order": (
        _Kit.order,
        "Match assets and factors by label, and label results in the order of their values.",
    ),
    "pickling": (
        _Kit.pickling,
        "Define its classes at the top level of a module, and keep no lambda or open file in them.",
    ),
    "a short history": (_Kit.short_history, "Handle that length, or raise its `min_periods`."),
    "constant series": (_Kit.constant_series, "Guard against a standard deviation of zero."),
    "assets that come and go": (
        _Kit.changing_assets,
        "Returns can be NaN, and the assets on a later date can differ from those of the fit.",
    ),
    "the fast path agrees": (
        _Kit.fast_path,
        "fit_many, train and allocate_nested must give what the one-date method gives. In "
        "fit_many, anything computed across the windows lets an earlier one see the future.",
    ),
}
