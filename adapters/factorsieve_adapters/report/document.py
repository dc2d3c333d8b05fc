"""Sections as one HTML file, which carries the library that draws its charts."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from factorsieve import Cache
from factorsieve_adapters.report.figure import STYLE
from factorsieve_adapters.report.layout import Section


def document(
    title: str,
    subtitle: str,
    sections: Iterable[Section],
    notes: Sequence[str] = (),
    strategies: Mapping[str, str] | None = None,
) -> str:
    """A page that needs no other file and no network. A section with nothing in it is left out.

    `notes` stand above everything else. `strategies` are those that a reader may pick, each
    with its label.
    """
    script = f"{_vega()}\n;\n{_text('page.js')}"
    page: str = _template().render(
        title=title,
        subtitle=subtitle,
        notes=notes,
        strategies=strategies or {},
        sections=[each for each in sections if any(each.rows) or each.findings],
        style=_text("page.css"),
        config=STYLE,
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@cache
def _template() -> Any:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_text("page.html"))


@cache
def _vega() -> str:
    """Vega and Vega-Lite as one script. Bundling takes longer than a page, so it is kept."""
    store, key = Cache(user_cache_path("factorsieve") / "vega"), version("vl-convert-python")
    if (bundle := store.get(key)) is None:
        import vl_convert

        store.put(key, bundle := vl_convert.javascript_bundle())  # type: ignore[call-arg]
    return str(bundle)
