"""The Python API as a notebook meets it: help, tables, figures and progress."""

import doctest
import inspect
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import sslcore
from sslcore.progress import bars

PUBLIC = {name: getattr(sslcore, name) for name in sslcore.__all__ if name not in ("UserError", "silent")}
PUBLIC |= {name: getattr(sslcore.testing, name) for name in sslcore.testing.__all__}
NOTEBOOK = Path(__file__).parent.parent / "docs/examples/few_labels.ipynb"


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.realdata) if n == "embed" else n for n in PUBLIC])
def test_each_parameter_is_named_and_described_and_the_example_runs(name, tmp_path, monkeypatch, request):
    if name == "embed":
        request.getfixturevalue("real_data")
    text = PUBLIC[name].__doc__
    for parameter in inspect.signature(PUBLIC[name]).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and re.search(rf"^{parameter.name}\n    \S", text, re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {"sslcore": sslcore}, name, None, 0)
    )
    assert tried and not failed


def test_a_mistyped_keyword_is_refused():
    with pytest.raises(TypeError, match="budgets"):
        sslcore.train("moons", budgets=4)


def test_tables_hold_the_results(vectors):
    run = sslcore.train(vectors, method="fixmatch", budget=6, steps=20)
    assert run.to_pandas().iloc[-1][["step", "accuracy"]].tolist() == [20, run.accuracy]
    images, predictions = run.to_pandas("images"), sslcore.predict(run, vectors).to_pandas()
    assert images["revealed"].sum() == 6 and images["prediction"].tolist() == predictions["label"][:180].tolist()
    assert sslcore.list_runs().to_pandas()["run"].tolist() == [run.id] and "labels only" in repr(run)
    assert sslcore.storage().to_pandas()["bytes"].min() > 0 and sslcore.list_projects().to_pandas()[
        "labels"
    ].tolist() == [0]


def test_figures_show_the_runs_own_numbers_and_keep_text_as_text():
    data, odd = sslcore.open_data("moons").data, "<b>odd</b>"
    arrays = data.array[:400], [odd if each else "plain" for each in data.labels[:400]]
    run = sslcore.train(arrays, method="poisson", budget=4)
    figures = run.figures()
    assert [trace.y[-1] for trace in figures["Test accuracy"].data] == [run.accuracy, run.baseline_accuracy]
    assert [trace.name for trace in figures["Map"].data] == ["&lt;b&gt;odd&lt;/b&gt;", "plain", "labelled"]
    picks = sslcore.pick(arrays, 3, budget=4)
    pins = picks.figures()["Map"].layout.annotations
    assert [[pin.x, pin.y] for pin in pins] == arrays[0][picks.rows].tolist() and odd not in picks._repr_html_()
    assert {"Accuracy against labels", "Map"} <= sslcore.compare(arrays, "poisson", [4], 1, steps=5).figures().keys()


def test_a_bar_shows_unless_it_is_silenced_and_none_is_left_open(vectors, capsys, monkeypatch):
    monkeypatch.setattr("sslcore.progress.BAR_DELAY", 0)
    sslcore.train(vectors, budget=6, progress=sslcore.silent)
    assert capsys.readouterr().err == ""
    sslcore.train(vectors, budget=6)
    assert "Training" in capsys.readouterr().err and not bars._activity


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    titles = [
        each.data[kind]["layout"]["title"]["text"]
        for each in outputs
        if (kind := "application/vnd.plotly.v1+json") in each.get("data", {})
    ]
    assert sum(title.startswith("UMAP") for title in titles) == 3 and {
        "Test accuracy",
        "Accuracy against labels",
    } < set(titles)
    assert "labels only" in outputs[-1].data["text/html"]
    ours, baseline = map(float, re.findall(r"([\d.]+)% of", "".join(each.get("text", "") for each in outputs)))
    assert ours > baseline
