"""Comparing methods, simulating strategies, and reporting on either."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.cli import common
from sslcore.cli.common import common_options, given, show, table
from sslcore.keywords import HELP
from sslcore.parsing import parse_counts
from sslcore.wording import resting_on

if TYPE_CHECKING:
    from sslcore.api.results import Findings
    from sslcore.workspace.project import Project


def _listed(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def _counts(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    return parse_counts(text)


study_options = common.options(
    click.option("--budgets", required=True, callback=_counts, metavar="N,N", help=HELP["budgets"]),
    click.option("--seeds", type=int, default=3, show_default=True, help=HELP["seeds"]),
    click.option("--ray", metavar="ADDRESS", help=HELP["ray"]),
    common.training_options,
    common.realism_options,
    common.feature_options,
    common_options,
)


@click.command()
@common.data_argument
@click.option(
    "--methods",
    required=True,
    callback=_listed,
    metavar="A,B",
    help="Names or FILE.py. Each may have settings, as in fixmatch:threshold=0.8. "
    "`transfer` fine-tunes a backbone on the labels alone.",
)
@click.option("--pretrain", callback=_listed, metavar="P,Q", help="Run each method after each task, or after `none`.")
@common.source_option
@study_options
def compare(project: "Project", as_json: bool, **options: Any) -> None:
    """Train methods and the labels-only baseline on the same splits. Run it again to go on after a stop."""
    _show(sslcore.compare(project, **given(options)), as_json)


@click.command()
@common.data_argument
@click.option(
    "--strategies", required=True, callback=_listed, metavar="A,B", help="Names or FILE.py. `random` is always added."
)
@click.option("--method", help=HELP["method"])
@common.set_option
@common.pretrain_option
@study_options
def simulate(project: "Project", as_json: bool, **options: Any) -> None:
    """Let strategies pick from zero labels, with the known labels as the annotator. Budgets are running totals."""
    _show(sslcore.simulate(project, **given(options)), as_json)


def _show(found: "Findings", as_json: bool) -> None:
    rows = found.table()
    cells = [["-" if cell is None else cell for cell in row.values()] for row in rows]
    lines = [table([list(rows[0]), *cells]) if rows else "", "", *found.verdicts]
    if found.record.backbone:
        lines.append(resting_on(found.record.backbone))
    show(as_json, list(found), "\n".join([*lines, f"For a report: sslcore report {found.record.id} --out report.html"]))


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--out", type=common.OUT, required=True, help="The HTML file to write.")
@common_options
def report(runs: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Write one HTML file about some RUNS, or about a comparison or simulation."""
    sslcore.report(runs, out)
    show(as_json, {"out": str(out)}, f"Wrote {out}.")


COMMANDS = (compare, simulate, report)
