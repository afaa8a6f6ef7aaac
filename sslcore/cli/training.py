"""Training, and using what was trained."""

import json
from importlib import resources
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.cli import common
from sslcore.cli.common import common_options, given, show, table
from sslcore.keywords import HELP
from sslcore.plugins import ENTRY_POINTS
from sslcore.wording import NOTHING_TO_SCORE, percent, resting_on

if TYPE_CHECKING:
    from sslcore.workspace.project import Project
    from sslcore.workspace.run import Run


@click.command("list")
@common_options
def list_all(as_json: bool) -> None:
    """List the methods, picking strategies and built-in data sets."""
    # Written ahead from the registries, since importing them takes seconds.
    listing = json.loads((resources.files("sslcore.cli") / "catalogue.json").read_text(encoding="utf-8"))
    if click.get_current_context().meta.get("has_plugins") or entry_points(group=ENTRY_POINTS):
        from sslcore.methods import METHODS
        from sslcore.strategies import STRATEGIES

        listing["methods"] += [{"name": name, "description": each.card.idea} for name, each in METHODS.plugins.items()]
        listing["strategies"] += [
            {"name": n, "description": each.description} for n, each in STRATEGIES.plugins.items()
        ]
    sections = {
        kind: [("  " + each["name"], each["description"]) for each in entries] for kind, entries in listing.items()
    }
    show(
        as_json, listing, "\n\n".join(f"{kind.capitalize()}\n{table(rows)}" for kind, rows in sections.items() if rows)
    )


@click.command()
@common.data_argument
@click.option("--method", help=HELP["method"])
@click.option("--budget", type=int, help=HELP["budget"])
@click.option("--seed", type=int, help=HELP["seed"])
@common.training_options
@common.set_option
@common.pretrain_option
@common.source_option
@common.realism_options
@click.option("--use-held-out", is_flag=True, help=HELP["use_held_out"])
@common.feature_options
@common_options
def train(project: "Project", as_json: bool, **settings: Any) -> None:
    """Train a method, with the labels-only baseline beside it."""
    show_result(sslcore.train(project, **given(settings)), as_json)


@click.command()
@click.argument("run")
@common_options
def resume(run: str, as_json: bool) -> None:
    """Take a stopped or interrupted run to its end."""
    show_result(sslcore.resume(run), as_json)


def show_result(run: "Run", as_json: bool) -> None:
    result = run.summary()
    lines = [f"Run {run.id}: {run.config.method}, {run.budget:,} labels, {run.train_seconds:.1f} s of training"]
    if run.accuracy is None:
        lines.append(NOTHING_TO_SCORE)
    else:
        lines.append(
            f"Accuracy {percent(run.accuracy)}, labels only {percent(run.baseline_accuracy)}, "
            f"on {result['test_size']:,} test images"
        )
        if run.has_uneven_classes:
            from sslcore.diagnostics.alerts import balance

            lines.append(balance(run.classes, run.history[-1].class_accuracy, run.history[-1].baseline_class_accuracy))
    if backbone := result["pretrained_backbone"]:
        lines.append(resting_on(backbone))
    show(as_json, result | {"alerts": run.alerts}, "\n".join(lines + run.alerts))


@click.command()
@common_options
def runs(as_json: bool) -> None:
    """List the saved runs, newest first."""
    saved = sslcore.list_runs()
    names: dict[str | None, str] = {entry.id: entry.name for entry in sslcore.list_projects()}
    rows = [
        (
            run.id,
            run.status.value,
            names.get(run.project, Path(run.source).name),
            run.config.method,
            run.budget,
            _score(run, run.accuracy, run.balanced_accuracy),
            _score(run, run.baseline_accuracy, run.baseline_balanced_accuracy),
        )
        for run in saved
    ]
    heading = ("run", "status", "data", "method", "labels", "accuracy", "labels only")
    show(as_json, [run.summary() for run in saved], table([heading, *rows]) if rows else "There are no runs yet.")


def _score(run: "Run", accuracy: float | None, balanced: float | None) -> str:
    if balanced is not None and run.has_uneven_classes:
        return f"{percent(accuracy)} (balanced {percent(balanced)})"
    return percent(accuracy)


@click.command()
@click.argument("run")
@click.argument("images")
@common.output_options
@common_options
def predict(run: str, images: str, as_json: bool, format: str | None, out: Path | None) -> None:
    """Label IMAGES (a folder, an archive, an .npz or one file) with a run's model."""
    predictions = sslcore.predict(run, images)
    common.warn("skipped", predictions.data.skipped)
    text = table([(each.path, each.label, percent(each.confidence)) for each in predictions])
    common.deliver(predictions, text, as_json, format, out)


@click.command()
@click.argument("run")
@click.option("--out", type=common.OUT, required=True, help="A folder, or one .onnx or .safetensors file.")
@click.option("--refit", is_flag=True, help="First train again on all labels, the held-out ones too.")
@common_options
def export(run: str, out: Path, refit: bool, as_json: bool) -> None:
    """Export a run's model as ONNX and safetensors."""
    from sslcore.files import require_unused

    require_unused(out)
    saved = sslcore.refit(run) if refit else sslcore.open_run(run)
    sslcore.export_model(saved, out)
    show(as_json, {"run": saved.id, "out": str(out)}, f"Wrote the model of run {saved.id} to {out}.")


@click.command()
@click.argument("run")
@click.argument("images")
@click.option("--out", type=common.OUT, required=True, help="A new folder.")
@common_options
def explain(run: str, images: str, out: Path, as_json: bool) -> None:
    """Write a mask and a box of where a run's model looked in each of IMAGES."""
    found = sslcore.explain(run, images, out)
    show(as_json, [each._asdict() for each in found], f"Wrote {len(found):,} masks and boxes to {out}.")


COMMANDS = (list_all, train, resume, runs, predict, explain, export)
