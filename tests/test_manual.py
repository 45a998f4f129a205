"""The manual's Python examples run, and its links lead somewhere.

A page's examples run in order and share their names. One that is not meant to run opens with "```python fragment".
"""

import re
from pathlib import Path

import pytest

from torch_ethos.extend import Pass

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)


def examples(page, mark="python"):
    """Each keeps its line numbers, so that a traceback points into the page."""
    text = page.read_text()
    return [
        "\n" * text.count("\n", 0, found.start(2)) + found[2] for found in FENCED.finditer(text) if found[1] == mark
    ]


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Pass, "registry", dict(Pass.registry))
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page, "exec"), names)


def test_the_fragments_are_python():
    for page in PAGES:
        for fragment in examples(page, "python fragment"):
            compile(fragment, page, "exec")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_page_can_be_reached_from_the_readme():
    reached = [PAGES[0]]
    for page in reached:
        targets = {(page.parent / link.partition("#")[0]).resolve() for link in links(page)}
        reached += [other for other in PAGES if other.resolve() in targets and other not in reached]
    assert set(reached) == set(PAGES)
