"""The manual's examples run, its links resolve, and the public interface is documented."""

import annotationlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

import robustid as rid
from robustid.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def list_examples(page):
    """Return the language and the code of each code block, except those that install or run benchmarks."""
    blocks = re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return [(kind, code) for kind, code in blocks if not re.search(r"pip install|uv run|-m benchmarks", code)]


def run_examples(page):
    namespace, path = {}, os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for kind, code in list_examples(page):
        if kind == "python":
            exec(code, namespace)
        else:
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True, env=os.environ | {"PATH": path})
    return namespace


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(list_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    run_examples(page)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.MULTILINE
            )
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_public_functions_have_annotated_signatures():
    functions = [function for name in rid.__all__ if inspect.isfunction(function := getattr(rid, name))]
    assert rid.batch in functions
    assert all(
        "return" in function.__annotations__ and inspect.signature(function).parameters for function in functions
    )


def test_reference_lists_every_public_name_and_command():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in (*rid.__all__, *typer.main.get_command(app).commands) if f"`{name}" not in text] == []


def is_public_function(name, value):
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    return is_function and not name.startswith("_") and get_module_name(value).startswith("robustid")


def get_module_name(value):
    return getattr(value, "__module__", None) or ""


def generate_public_callables(name):
    """Yield the label, the function and the docstring of `robustid.<name>`, or of its constructor and members."""
    value = getattr(rid, name)
    if inspect.isfunction(value):
        yield name, value, inspect.getdoc(value)
        return
    if inspect.isclass(value):
        # A constructor's parameters may be documented on the class.
        has_constructor_docstring = is_public_function(name, value.__init__) and value.__init__.__doc__
        constructor_docstring = value.__init__.__doc__ if has_constructor_docstring else ""
        yield name, value.__init__, (inspect.getdoc(value) or "") + constructor_docstring
    for member_name, member in inspect.getmembers(value):
        if inspect.ismodule(value) and not get_module_name(member).startswith(value.__name__):
            continue  # imported by the module
        if is_public_function(member_name, member):
            yield f"{name}.{member_name}", member, inspect.getdoc(member)


def list_parameter_names(function):
    if not inspect.isroutine(function) or not get_module_name(function).startswith("robustid"):
        return []  # such as the constructor that an exception inherits
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return [name for name in signature.parameters if name not in ("self", "cls")]


@pytest.mark.parametrize("name", rid.__all__)
def test_docstring_mentions_every_parameter(name):
    problems = []
    for label, function, docstring in generate_public_callables(name):
        if not docstring:
            problems.append(f"{label} has no docstring")
            continue
        words = re.findall(r"\w+", docstring)
        if omitted := [parameter for parameter in list_parameter_names(function) if parameter not in words]:
            problems.append(f"{label} omits {', '.join(omitted)}")
    assert not problems, "; ".join(problems)
