"""What MkDocs calls: adds the pages from outside docs/, and fills in the reference."""

import logging
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

import api_reference
import command_reference
import plugin_reference

ROOT = Path(__file__).parents[1]
OUTSIDE = ["CHANGELOG.md", "examples/*.*", "examples/*/README.md"]
"""Files that stay where a reader of the repository expects them, and are pages too."""
WRITERS = {
    "api": api_reference.markdown,
    "commands": command_reference.markdown,
    "plugins": plugin_reference.markdown,
}
"""A line `<!-- generated: NAME ARGUMENT -->` in a page is replaced by what NAME writes."""

log = logging.getLogger("mkdocs.hooks.manual")


def on_pre_build(config):
    for reference in api_reference, plugin_reference, command_reference:
        for name in reference.undocumented():
            log.warning("%s has no description. Give it a docstring, or an option a help.", name)


def on_files(files, config):
    for path in sorted(path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        name, text = path.relative_to(ROOT).as_posix(), path.read_text("utf-8")
        if path.suffix != ".md":
            text = f"# {path.name}\n\n```{path.suffix[1:]}\n{text}```\n"
        files.append(File.generated(config, _on_site(name), content=text))
    return files


def on_page_markdown(markdown, page, **_):
    here = page.file.src_uri
    source = here if page.file.generated_by else f"docs/{here}"

    def moved(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[1]))
        return "](" + posixpath.relpath(_on_site(target), posixpath.dirname(here) or ".")

    # Links are written for the repository, where docs/ is one folder among others.
    markdown = re.sub(r"\]\((?!https?:)([\w./-]+)(?=[)#])", moved, markdown)
    return re.sub(
        r"(?m)^<!-- generated: (\w+)(.*) -->$",
        lambda line: WRITERS[line[1]](*line[2].split()),
        markdown,
    )


def _on_site(path):
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    if (ROOT / path).is_dir():
        return f"{path}/README.md"
    return path if path.endswith(".md") else f"{path}.md"
