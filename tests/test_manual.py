"""The manual's examples run, its links lead somewhere, and it names every setting and public name."""

import inspect
import re
import shutil
from dataclasses import fields
from pathlib import Path

import pytest
from gemini_server import GeminiServer, call, text

import threadframe
from threadframe._settings import Limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages' examples need IPython or a web server, and have tests of their own.
RUN_ELSEWHERE = {"jupyter.md", "service.md"}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def reply(request):
    if not request.body.get("tools"):
        return text("[]")
    return (
        text("Done.") if "functionResponse" in request.parts[-1] else call(code="pd.DataFrame({'a': [1, 2]})")
    )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p) and p.name not in RUN_ELSEWHERE], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exports = shutil.copytree(threadframe.sample_data(), tmp_path / "exports")
    (exports / "customers.csv").write_text(
        "name,email,phone\n김하늘,sky@example.com,010-0000-0001\n", "utf-8"
    )
    namespace = {}
    with GeminiServer(*[reply] * 60) as server:
        server.use(monkeypatch)
        for example in examples(page):
            exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "python.md").read_text("utf-8")
    members = [name for name in vars(threadframe.Analyst) if not name.startswith("_")]
    names = [*threadframe.__all__, *members, *inspect.signature(threadframe.Analyst).parameters]
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []


def test_every_limit_and_every_page_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [limit.name for limit in fields(Limits) if f"THREADFRAME_{limit.name.upper()}" not in manual] == []
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
