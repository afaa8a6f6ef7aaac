import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks import catalogue
from sslcore.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {"__name__": "__main__"})
    for line in re.findall(r"^sslcore (.*)", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE):
        assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 0, line


@pytest.mark.parametrize("file", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda file: file.name)
def test_the_guide_shows_each_example_plugin_as_it_is(file):
    assert file.read_text(encoding="utf-8") in (ROOT / "docs/plugins.md").read_text(encoding="utf-8")


def test_the_method_reference_is_current():
    assert catalogue.PAGE.read_text(encoding="utf-8").partition(catalogue.MARKER)[2] == catalogue.reference()
    assert catalogue.LISTING.read_text(encoding="utf-8") == catalogue.listing()
