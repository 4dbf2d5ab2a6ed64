"""Runs every example: the manual's, the docstrings' and the scripts in examples/."""

import ast
import doctest
import re
import runpy
from pathlib import Path

import minrisk as mr
import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = Path(mr.__file__).parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def docstrings():
    # doctest's own finder misses the methods of a class that sets __module__.
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                text = ast.get_docstring(node, clean=False) or ""
                if ">>>" in text:
                    name = f"{path.relative_to(PACKAGE)}:{getattr(node, 'name', 'module')}"
                    yield pytest.param(path, node.body[0].lineno - 1, text, id=name)


def run_examples(text, namespace, path, line):
    test = doctest.DocTestParser().get_doctest(text, namespace, path.name, str(path), line)
    assert test.examples, f"{path}:{line}: write the example with >>> so that it is run"
    report = []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    failed, _ = runner.run(test, out=report.append, clear_globs=False)
    assert not failed, "".join(report)
    return test.globs


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")],
    ids=lambda page: page.name,
)
def test_page(page):
    text = page.read_text(encoding="utf-8")
    blocks = list(PYTHON_BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is indented or left open"
    namespace = {}
    for block in blocks:
        namespace = run_examples(block[1], namespace, page, text.count("\n", 0, block.start(1)))


@pytest.mark.parametrize(("path", "line", "text"), list(docstrings()))
def test_docstring(path, line, text):
    run_examples(text, {"mr": mr, "np": np}, path, line)


def test_a_wrong_example_fails():
    with pytest.raises(AssertionError, match="Expected"):
        run_examples(">>> 1 + 1\n3\n", {}, Path("page.md"), 0)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_script(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    if script.name == "demo.py":
        costs = re.findall(r"^\S.*?  (\d\.\d+)  .* to ", printed, re.MULTILINE)
        argmax, minimum_risk, calibrated, reviewed = map(float, costs)
        assert argmax > minimum_risk > calibrated > reviewed
        rows = re.findall(r"^  (?:argmax|with checksum) +(.*)", printed, re.MULTILINE)
        unchecked, checked = (row.replace("%", "").split() for row in rows)
        assert float(checked[0]) > float(unchecked[0])
