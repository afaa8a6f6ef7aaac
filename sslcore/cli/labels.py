"""Looking at data, choosing what to label, and moving labels in and out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.cli import common
from sslcore.cli.common import common_options, data_argument, feature_options, given, progress, show, table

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
    show(as_json, report, "\n".join(lines))


@click.command()
@data_argument
@click.option("-n", "--count", type=int, default=10, show_default=True, help="How many images to pick.")
@click.option("--strategy", default="auto", show_default=True, help="See `sslcore list`.")
@click.option("--budget", type=int, help="Pick as if only this many labels were known.")
@click.option("--run", help="Pick with this run's model and labels.")
@click.option("--seed", type=int, help="Default: 0.")
@click.option("--metric", type=click.Choice(["euclidean", "cosine"]), help="For k-center. Default: euclidean.")
@common.pretrain_option
@feature_options
@common.output_options
@common_options
def pick(project: "Project", as_json: bool, format: str | None, out: Path | None, **settings: Any) -> None:
    """Choose the images most worth labelling next."""
    picks = sslcore.pick(project, progress=progress, **given(settings))
    text = table([(each.path, each.reason) for each in picks])
    common.deliver(picks, text or "No unlabelled images are left. --budget hides labels.", as_json, format, out)


@click.group()
def labels() -> None:
    """Import and export labels."""


@labels.command("import")
@data_argument
@click.argument("file")
@click.option(
    "--came-with-data/--added-later",
    default=None,
    help="Only labels that came with the data are held out for scoring. "
    "Default: came with it, if they are its first and cover half of it.",
)
@common_options
def import_labels(project: "Project", file: str, came_with_data: bool | None, as_json: bool) -> None:
    """Store the labels in FILE: CSV, TSV, xlsx, JSON Lines, or an export of Label Studio, CVAT or sslcore."""
    imported = project.import_labels(file, came_with_data)
    found = imported.file
    common.warn("not imported", found.problems, most=50)
    result = {
        "imported": len(found.labels),
        "changed": imported.changed,
        "guesses_ignored": found.guesses_ignored,
        "problems": [each._asdict() for each in found.problems],
    }
    show(as_json, result, imported.describe())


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
    counts = sslcore.export_labels(project, out, progress=progress, **given(settings))
    show(as_json, counts, f"Wrote {counts['human']:,} people's labels and {counts['model']:,} guesses to {out}.")


COMMANDS = (inspect, pick, labels)
