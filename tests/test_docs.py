"""The manual keeps up with the program and the published runs, and no link in it is broken."""

import re

import pytest
import typer

from benchmarks.results_page import filled
from synthony_eval.cli import app
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs" / "reference.md"
PROGRAM = typer.main.get_command(app)
BY_NAME = {"by_intent", "by_stress", "errors", "moved", "versus"}
OPAQUE = {"read_as", "settings"}


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def sections(page):
    """The text under each heading, by the anchor that GitHub gives it."""
    _, *parts = re.split(r"(?m)^#+ (.*)$", prose(page))
    anchors = (re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def links(text):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", text)


def flags_in(text):
    return set(re.findall(r"(?<=[` ])--?[a-z][a-z-]*", text))


def flags_of(command):
    names = (name for flag in command.params for name in (*flag.opts, *flag.secondary_opts))
    return {name for name in names if name.startswith("-")}


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_the_reference_names_each_flag_with_its_command(name):
    by_anchor = sections(REFERENCE)
    [section] = (text for anchor, text in by_anchor.items() if anchor.split("-")[0] == name)
    shared = [by_anchor[link[1:]] for link in links(section) if link.endswith("-flags")]
    named = flags_in(" ".join([by_anchor["every-command"], section, *shared]))
    assert flags_of(PROGRAM.commands[name]) - named == set()


def test_the_reference_names_no_flag_that_the_program_lacks():
    known = {
        flag for command in (PROGRAM, *PROGRAM.commands.values()) for flag in flags_of(command)
    }
    assert flags_in(prose(REFERENCE)) == known | {"--help"}


def keys_in(document):
    """The keys of a JSON document, but for those of mappings whose keys are users' names."""
    if isinstance(document, list):
        return set().union(*map(keys_in, document))
    if not isinstance(document, dict):
        return set()
    inner = [
        list(value.values()) if key in BY_NAME and isinstance(value, dict) else value
        for key, value in document.items()
        if key not in OPAQUE
    ]
    return document.keys() | keys_in(inner)


@pytest.mark.slow
def test_the_manual_names_the_json_keys_of_a_run_and_its_reports(cli, provider, tiny_suite):
    run = ("run", "--suite", "tiny", "--split", "all", "--agent", "briefed", "random")
    run += ("--model", provider.model, "--api-base", provider.url)
    commands = [
        (*run, "--dry-run"),
        run,
        ("leaderboard", "--history"),
        ("compare", "random", "briefed", "--by", "intent"),
        ("diagnose", "briefed"),
        ("score", "random"),
        ("verify",),
        ("list", "runs"),
    ]
    keys = keys_in([cli(*command, "--json").json for command in commands])
    named = set(re.findall(r"`(\w+)`", prose(REFERENCE) + prose(ROOT / "docs" / "concepts.md")))
    assert "pair_regret" in keys
    assert keys - named == set()


def test_the_cpu_build_of_torch_is_the_locked_one():
    [pinned] = re.findall(r"torch==\S+", REFERENCE.read_text(encoding="utf-8"))
    assert pinned in (ROOT / "constraints.txt").read_text().splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in sections(target))

    assert [link for link in links(prose(page)) if not resolves(link)] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert {f"docs/{page.name}" for page in pages} <= set(links(prose(readme)))


def test_the_map_of_the_code_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", prose(ROOT / "docs" / "contributing.md"))
    folders = (ROOT, ROOT / "harness" / "synthony_eval")
    assert paths
    assert [path for path in paths if not any((at / path).exists() for at in folders)] == []


def test_the_map_of_the_code_names_every_package():
    packages = (ROOT / "harness" / "synthony_eval").glob("*/__init__.py")
    the_map = sections(ROOT / "docs" / "contributing.md")["a-map-of-the-code"]
    assert {path.parent.name for path in packages} - set(re.findall(r"`(\w+)`", the_map)) == set()


@pytest.mark.slow
def test_the_published_figures_follow_from_the_committed_runs_and_cells():
    texts = {page.name: page.read_text(encoding="utf-8") for page in PAGES}
    stale = [name for name, text in texts.items() if filled(text) != text]
    assert stale == [], "Run `python benchmarks/results_page.py`."
