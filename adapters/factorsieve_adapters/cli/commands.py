"""What each command does. A docstring here is the command's help."""

import json
import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path

import factorsieve
from factorsieve import Cache, Ensemble, InputError, Result, checks
from factorsieve.contracts import installed
from factorsieve.engine import Backtest
from factorsieve.orders import DECISION_FILES
from factorsieve.results import (
    LEAGUE_FILES,
    MANIFEST,
    add_files,
    as_text,
    check_league_folder,
    check_output_folder,
)
from factorsieve_adapters.cli import scaffold, terminal
from factorsieve_adapters.cli.demo import run_demo
from factorsieve_adapters.cli.judging import print_judgement
from factorsieve_adapters.cli.overwriting import protect_inputs
from factorsieve_adapters.cli.progress import ProgressBars
from factorsieve_adapters.cli.repeats import Repeat
from factorsieve_adapters.experiments.experiment import (
    Experiment,
    find_modules_in,
    overridden,
    read_experiment,
)
from factorsieve_adapters.reading import GivenHoldings, inspect_data, read_weights
from factorsieve_adapters.report import REPORT_FILES, check_splits, report_files
from factorsieve_adapters.report.capacity import (
    CAPACITY_FILES,
    check_capacity_folder,
    write_capacity,
)
from factorsieve_adapters.report.layout import Section
from factorsieve_adapters.report.sections.grid import judgement_of
from factorsieve_adapters.tuning.sections import sections
from factorsieve_adapters.workers.executors import DaskWorkers, LocalWorkers

_TUNING_FILES = ("best.toml", "trials.csv", "tuning.json", "track.toml")


def demo(options: Namespace) -> None:
    """Run a small version of the recommended strategies on a simulated market."""
    if options.out:
        check_output_folder(options.out, REPORT_FILES)
    with ProgressBars(options.progress) as bars:
        result = run_demo(terminal.say, [bars])
    _finish(result, options.out)


def run(options: Namespace) -> None:
    """Run an experiment file and save its result."""
    experiment = _switched(options)
    protect_inputs(options.out, [options.file, options.holdings, experiment])
    check_output_folder(options.out, REPORT_FILES)
    holdings = read_weights(options.holdings) if options.holdings else None
    check_splits(options.split, experiment.backtest.get("start"), experiment.backtest.get("end"))
    usual = holdings is None and not options.scheduler
    repeat = Repeat(experiment, options.split, _cache(options) if usual else None)
    earlier = (options.out / MANIFEST).exists()
    if result := repeat.restore(options.out):
        _tell(result, options.out, earlier)
        return
    with _executor(options) as executor, ProgressBars(options.progress) as bars:
        result = experiment.run(
            holdings, observers=[bars], cache=_cache(options), executor=executor
        )
    _finish(result, options.out, holdings, options.split)
    repeat.keep(options.out)


def score(options: Namespace) -> None:
    """Rank an experiment file's forecasters, with no portfolio."""
    experiment = read_experiment(options.file, options.set)
    protect_inputs(options.out, [options.file, experiment], LEAGUE_FILES)
    check_league_folder(options.out)
    with _executor(options) as executor, ProgressBars(options.progress) as bars:
        league = experiment.score(observers=[bars], cache=_cache(options), executor=executor)
    league.save(options.out)
    terminal.print_league(league)
    terminal.say(f"Saved in {options.out / LEAGUE_FILES[0]}")


def decide(options: Namespace) -> None:
    """Write today's orders for one strategy, from your holdings."""
    experiment = read_experiment(options.file, options.set)
    protect_inputs(options.out, [options.file, options.holdings, experiment], DECISION_FILES)
    names = "strategy", "holdings", "cash", "wealth", "lot", "min_order", "out"
    asked = {name: getattr(options, name) for name in names}
    with _executor(options) as executor, ProgressBars(options.progress) as bars:
        decision = experiment.decide(
            **asked, observers=[bars], cache=_cache(options), executor=executor
        )
    terminal.say(f"{decision!r}\nThe orders are in {options.out / DECISION_FILES[0]}.")


def capacity(options: Namespace) -> None:
    """Show net performance against the size of the fund."""
    experiment = read_experiment(options.file, options.set)
    protect_inputs(options.out, [options.file, experiment], CAPACITY_FILES)
    check_capacity_folder(options.out)
    with _executor(options) as executor, ProgressBars(options.progress) as bars:
        given = {"cache": _cache(options), "executor": executor, "sizes": options.sizes}
        table = experiment.capacity(progress=partial(bars.count, "sizes"), **given)
    write_capacity(table, options.out)
    brief = table.filter(["sharpe", "information_ratio", "annual_return", "turnover", "impact"])
    terminal.say(brief.rename(index="{:,.0f}".format, level="capital").round(3).to_string())
    terminal.say(f"Saved in {' and '.join(str(options.out / name) for name in CAPACITY_FILES)}")


def report(options: Namespace) -> None:
    """Rewrite the report and the trades of a saved result."""
    protect_inputs(options.folder, [options.holdings], REPORT_FILES)
    held_back_from, more = _study_in(options.folder)
    splits = options.split or held_back_from
    files = report_files(Result.load(options.folder), options.holdings, splits, more)
    add_files(options.folder, files)
    terminal.say(f"Wrote {' and '.join(str(options.folder / name) for name in files)}")


def inspect(options: Namespace) -> None:
    """Show how an experiment file's data is read."""
    inspection = inspect_data(**read_experiment(options.file, options.set).data)
    if options.returns:
        inspection.write_returns(options.returns, keep=[options.file])
    terminal.say(str(inspection))


def audit(options: Namespace) -> int:
    """Test that no decision of an experiment changes when later data does."""
    with checks.files_read() as on_import:
        experiment = read_experiment(options.file, options.set)
    with terminal.working("Rerunning on altered data", options.progress):
        outcome = experiment.audit(options.cuts)
    terminal.say(str(replace(outcome, unvaried=on_import | outcome.unvaried)))
    return int(not outcome)


def tune(options: Namespace) -> None:
    """Search an experiment file's [tune] space, and score the winner on held-back data."""
    experiment = _switched(options)
    protect_inputs(options.out, [options.file, experiment], ["study.journal"])
    check_output_folder(options.out, (*_TUNING_FILES, *REPORT_FILES))
    with _executor(options) as executor, ProgressBars(options.progress) as bars:
        progress = partial(bars.count, "trials")
        found = experiment.tune(
            folder=options.out, cache=_cache(options), executor=executor, progress=progress
        )
    best = replace(experiment, strategies={**experiment.strategies, **found.strategies})
    trials = found.trials.map(as_text).to_csv(index=False, lineterminator="\n")
    texts = [best.to_toml(), trials, json.dumps(found.summary(), indent=1, default=str) + "\n"]
    texts += [replace(experiment, strategies=found.track).to_toml()] if found.track else []
    files = dict(zip(_TUNING_FILES, texts, strict=False))
    more = sections(found.summary(), found.trials)
    _save(found.result, options.out, files, splits=[f"{found.held_back_from:%F}"], more=more)
    terminal.say(f"Saved in {options.out}; best.toml runs the winner.\n{found}")


def combine(options: Namespace) -> None:
    """Build an ensemble from saved results, without refitting."""
    protect_inputs(options.out, options.folders)
    check_output_folder(options.out, REPORT_FILES)
    results = {folder.as_posix(): Result.load(folder) for folder in options.folders}
    ensemble = {"combined": Ensemble(members=options.members, combiner=options.combiner)}
    _finish(factorsieve.combine(results, ensemble, cost_bps=options.cost_bps), options.out)


def cache(options: Namespace) -> None:
    """Show or clear the cache of fits and forecasts."""
    if (store := _cache(options)) is None:
        raise InputError("The cache is switched off. Name its folder with --cache.")
    if options.action == "clear":
        store.trim(0)
    count, size = store.usage()
    terminal.say(
        f"{store.folder}: {count:,} entries, {size / 1e6:,.1f} MB of {options.cache_gb:g} GB"
    )


def plugins(options: Namespace) -> None:
    """List the installed plugins, or show one's parameters."""
    if options.name:
        terminal.print_plugin(installed().find(options.name))
    else:
        terminal.print_plugins(installed())


def new_plugin(options: Namespace) -> None:
    """Write a small, installable plugin package into ./NAME."""
    folder = scaffold.new_plugin(options.name, options.kind)
    terminal.say(f"Wrote {folder}. Next:\n  cd {folder}\n  pip install -e '.[test]'\n  pytest")


def check(options: Namespace) -> int:
    """Run the conformance kit on a plugin."""
    find_modules_in(Path.cwd())
    parameters: dict[str, Any] = overridden({}, options.set)
    findings = checks.check(options.name, **parameters)
    for name, problem in findings:
        terminal.say(f"FAIL  {name}\n      {problem}" if problem else f"ok    {name}")
    return int(any(finding.problem for finding in findings))


def _study_in(folder: Path) -> tuple[list[str], list[Section]]:
    """Where a study's report parts the periods tuned on from the rest, and its own sections."""
    try:
        summary = json.loads((folder / "tuning.json").read_text(encoding="utf-8"))
        trials = pd.read_csv(folder / "trials.csv", keep_default_na=False, na_values=[""])
        return [summary["held_back_from"]], sections(summary, trials)
    except (OSError, ValueError, KeyError):
        return [], []


def _switched(options: Namespace) -> Experiment:
    """The experiment under --controls and --explain. Without a number, the file's own stands."""
    experiment = read_experiment(options.file, options.set)
    switches: dict[str, Any] = {"explain": True} if options.explain else {}
    if options.controls is True:
        switches["controls"] = experiment.backtest.get("controls") or True
    elif options.controls is not None:
        switches["controls"] = options.controls
    Backtest(**switches)  # refuses a wrong number before the data is read
    return replace(experiment, backtest=experiment.backtest | switches)


def _cache(options: Namespace) -> Cache | None:
    folder = options.cache or os.environ.get("FACTORSIEVE_CACHE")
    if folder == "none":
        return None
    return Cache(folder or user_cache_path("factorsieve") / "work", options.cache_gb)


def _executor(options: Namespace) -> AbstractContextManager[Executor | None]:
    if options.pdb:  # a worker's frames cannot be debugged
        return nullcontext()
    if options.scheduler:
        return DaskWorkers(options.scheduler)
    return nullcontext() if options.workers in (None, 1) else LocalWorkers(options.workers)


def _save(
    result: Result,
    folder: Path,
    extra: Mapping[str, str],
    holdings: "GivenHoldings | None" = None,
    splits: Sequence[str] = (),
    more: Sequence[Section] = (),
) -> None:
    try:
        extra = {**extra, **report_files(result, holdings, splits, more)}
    except InputError as error:
        remedy = f"The result is saved, and `factorsieve report {folder}` writes its report."
        raise InputError(f"{error} {remedy}") from None
    finally:  # a report that fails must not cost the run
        result.save(folder, extra)


def _finish(
    result: Result,
    folder: Path | None,
    holdings: "GivenHoldings | None" = None,
    splits: Sequence[str] = (),
) -> None:
    earlier = bool(folder and (folder / MANIFEST).exists())
    if folder:
        _save(result, folder, {}, holdings, splits)
    _tell(result, folder, earlier)


def _tell(result: Result, folder: Path | None, earlier: bool) -> None:
    replaced = ", in place of the earlier result" if earlier else ""
    terminal.print_summary(result)
    if judgement := judgement_of(result):
        print_judgement(judgement)
    if folder:
        terminal.say(f"Saved in {folder}{replaced}; open {folder / 'report.html'}")
