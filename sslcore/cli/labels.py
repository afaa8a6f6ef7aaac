"""Looking at data, choosing what to label, and moving labels in and out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.cli import common
from sslcore.cli.common import common_options, data_argument, feature_options, given, show, table
from sslcore.keywords import HELP
from sslcore.wording import stepped

if TYPE_CHECKING:
    from sslcore.workspace.project import Project


@click.command()
@data_argument
@common_options
def inspect(project: "Project", as_json: bool) -> None:
    """Show what was read from DATA, and what was skipped and why."""
    report = sslcore.inspect(project)
    lines = [f"{report['images']:,} images: {report['unlabelled']:,} unlabelled, {report['test_size']:,} for testing"]
    lines += table([(f"  {name}", f"{count:,}") for name, count in report["classes"].items()]).splitlines()
    if report["labels_without_image"]:
        lines.append(f"{report['labels_without_image']:,} stored labels belong to images that are gone or changed.")
    lines += [*report["summary"], *(f"Note: {notice}" for notice in report["notices"])]
    show(as_json, report, "\n".join(lines))


@click.command()
@data_argument
@click.option("-n", "--count", type=int, default=10, show_default=True, help="How many images to pick.")
@click.option("--strategy", default="auto", show_default=True, help=HELP["strategy"])
@click.option("--budget", type=int, help="Pick as if only this many labels were known.")
@click.option("--run", help="Pick with this run's model and labels.")
@click.option("--method", help="Pick with this method's model. Default: a quick one.")
@click.option("--seed", type=int, help=HELP["seed"])
@click.option("--metric", type=click.Choice(["euclidean", "cosine"]), help=HELP["metric"])
@common.pretrain_option
@feature_options
@common.output_options
@common_options
def pick(project: "Project", as_json: bool, format: str | None, out: Path | None, **settings: Any) -> None:
    """Choose the images most worth labelling next."""
    picks = sslcore.pick(project, **given(settings))
    text = table([(each.path, each.reason) for each in picks])
    common.deliver(picks, text or "No unlabelled images are left. --budget hides labels.", as_json, format, out)


@click.group()
def labels() -> None:
    """Import and export labels, and undo changes to them."""


@labels.command("import")
@data_argument
@click.argument("file")
@click.option(
    "--came-with-data/--added-later",
    default=None,
    help="Only labels that came with the data are held out for scoring. "
    "Default: came with it, if they are its first and cover half of it.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be added, changed and ignored, and store nothing.")
@common_options
def import_labels(
    project: "Project", file: str, came_with_data: bool | None, dry_run: bool, as_json: bool, **columns: str | None
) -> None:
    """Store the labels in FILE: CSV, TSV, xlsx, JSON, Parquet, or an export of Label Studio, CVAT or sslcore."""
    imported = project.preview_import(file, came_with_data, **columns)
    found, paths = imported.file, project.raw.paths
    replaced = [(paths[row], f"{old or 'none of these'} to {new}") for row, (old, new) in imported.replaced.items()]
    common.warn("to change", replaced, most=50)
    common.warn("not imported", found.problems, most=50)
    for sentence in (*found.account.summary, *found.account.notices):
        common.note(sentence)
    if not dry_run:
        project.apply_import(imported)
    result = {
        "imported": len(found.labels),
        "changed": imported.changed,
        "replaced": len(imported.replaced),
        "guesses_ignored": found.guesses_ignored,
        "notices": found.account.notices,
        "problems": [each._asdict() for each in found.problems],
    }
    outcome = "Nothing was stored." if dry_run else "`sslcore labels undo` takes it back." if imported.changed else ""
    show(as_json, result, f"{imported.describe()} {outcome}".strip())


@labels.command()
@data_argument
@common_options
def undo(project: "Project", as_json: bool) -> None:
    """Take back the latest change to the labels of DATA, wherever it was made."""
    undone = project.undo()
    show(as_json, {"undone": undone}, stepped("undo", undone))


@labels.command()
@data_argument
@common_options
def redo(project: "Project", as_json: bool) -> None:
    """Bring back what `undo` took."""
    redone = project.redo()
    show(as_json, {"redone": redone}, stepped("redo", redone))


@labels.command("export")
@data_argument
@click.option("--format", type=common.FORMATS, default="csv", show_default=True)
@click.option("--out", type=common.OUT, required=True)
@click.option("--guesses", is_flag=True, help="Add the model's guesses for unlabelled images, marked as such.")
@click.option("--run", help="Add guesses from this run's model.")
@feature_options
@common_options
def export_labels(project: "Project", out: Path, as_json: bool, **settings: Any) -> None:
    """Write people's labels and, if asked, the model's guesses."""
    counts = sslcore.export_labels(project, out, **given(settings))
    show(as_json, counts, f"Wrote {counts['human']:,} people's labels and {counts['model']:,} guesses to {out}.")


@click.command()
@common_options
def projects(as_json: bool) -> None:
    """List the projects, with the number of labels given in each."""
    found = [each.summary() for each in sslcore.list_projects()]
    rows = [(each["name"], each["labels"], each["data"]) for each in found]
    show(as_json, found, table([("name", "labels", "data"), *rows]) if rows else "There are no projects yet.")


COMMANDS = (inspect, projects, pick, labels)
