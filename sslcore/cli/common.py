"""Options, progress and output that the commands share."""

import functools
import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.data.options import COLUMN_OPTIONS, ReadOptions
from sslcore.data.realism_options import RealismOptions
from sslcore.errors import UserError, plain_words
from sslcore.keywords import HELP
from sslcore.params import MODES
from sslcore.parsing import parse_assignments
from sslcore.progress import bars as progress

if TYPE_CHECKING:
    from sslcore.api.results import ExportableList
    from sslcore.workspace.project import Project

Command = Callable[..., Any]
FORMATS = click.Choice(["csv", "folders", "label-studio", "cvat", "fiftyone", "imagefolder"])
OUT = click.Path(path_type=Path)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack a name's letters, or our quotes
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: note(str(message))  # without a line of our source
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(plain_words(error)) from error
        finally:
            progress.close()


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda done, each: each(done), reversed(decorators), command)


def _set_home(context: click.Context, option: click.Parameter, home: str | None) -> None:
    if home:
        os.environ["SSLCORE_HOME"] = str(Path(home).expanduser().resolve())


def _load_plugins(context: click.Context, option: click.Parameter, files: tuple[str, ...]) -> None:
    if files:
        sslcore.load_plugin(*files)
        context.meta["has_plugins"] = True


def _assignments(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    return parse_assignments(given)


workspace_option = click.option(
    "--workspace", metavar="DIR", expose_value=False, callback=_set_home, help=HELP["workspace"]
)
plugin_option = click.option(
    "--plugin",
    metavar="FILE",
    multiple=True,
    expose_value=False,
    callback=_load_plugins,
    help="A Python file with methods or strategies of your own.",
)
common_options = options(
    workspace_option,
    plugin_option,
    click.option("--json", "as_json", is_flag=True, help="Write one JSON value to standard output."),
)
feature_options = options(
    click.option("--mode", type=click.Choice(MODES), help=HELP["mode"]),
    click.option("--backbone", metavar="NAME", help=HELP["backbone"]),
    click.option("--weights", metavar="FILE", help=HELP["weights"]),
    click.option("--resolution", type=int, help=HELP["resolution"]),
    click.option("--device", help=HELP["device"]),
)
training_options = options(
    click.option("--steps", type=int, help=HELP["steps"]),
    click.option("--network", help=HELP["network"]),
    click.option("--flip/--no-flip", default=None, help=HELP["flip"]),
    click.option("--strength", type=float, help=HELP["strength"]),
    click.option("--pretrain-steps", type=int, help=HELP["pretrain_steps"]),
)
realism_options = options(
    *(
        click.option(f"--{each.name.replace('_', '-')}", type=type(each.default), help=each.metadata["help"])
        for each in fields(RealismOptions)
    )
)
set_option = click.option(
    "--set", "params", multiple=True, metavar="NAME=VALUE", callback=_assignments, help="Set a parameter of the method."
)
pretrain_option = click.option("--pretrain", metavar="TASK", help=HELP["pretrain"])
source_option = click.option("--source", metavar="DATA", help=HELP["source"])
output_options = options(
    click.option("--format", type=FORMATS, help="Write for a spreadsheet or an annotation tool."),
    click.option("--out", type=OUT, help="Where to write. Without it, --format csv goes to standard output."),
)


def _class_level(context: click.Context, option: click.Parameter, typed: str | None) -> int | str | None:
    return int(typed) if typed and typed.isdecimal() else typed


classes_option = click.option(
    "--classes", type=click.Choice(["folders", "none"]), help="Whether the data's own names are classes."
)
class_level_option = click.option("--class-level", metavar="N", callback=_class_level, help=HELP["class_level"])
reading_options = options(
    click.option("--label-file", metavar="FILE", help=HELP["label_file"]),
    click.option("--path-column", metavar="NAME", help=HELP["path_column"]),
    click.option("--label-column", metavar="NAME", help=HELP["label_column"]),
    click.option("--literal/--no-literal", default=None, help=HELP["literal"]),
)


def data_argument(command: Command) -> Command:
    """Takes DATA and how to read it, and hands the command an opened project.

    A command that reads a label FILE of its own gets the columns too.
    """

    @click.argument("data")
    @classes_option
    @class_level_option
    @reading_options
    @functools.wraps(command)
    def opened(data: str, classes: str | None, label_file: str | None, **others: Any) -> None:
        from sslcore.workspace.home import Workspace
        from sslcore.workspace.project import Project

        own = COLUMN_OPTIONS if "file" in others else ()
        choices = given({each.name: others.pop(each.name) for each in fields(ReadOptions) if each.name not in own})
        folder_classes = classes == "folders" if classes else None
        project = Project(Workspace(), data, folder_classes, label_file, progress, choices=choices)
        if not others.get("dry_run"):
            project.store_choices()
        warn_of_problems(project, with_notices=command.__name__ not in ("inspect", "import_labels"))
        command(project, **others)

    return opened


def warn_of_problems(project: "Project", with_notices: bool) -> None:
    from sslcore.data.splits import copies_across_split
    from sslcore.workspace.account import notices_with_flags

    if original := project.copied_from:
        note(f"This starts from a copy of the labels of “{original.name}”, which stays as it is.")
    warn("skipped", project.raw.skipped)
    file = project.file_labels or project.metadata
    warn("not used from the label file", file.problems if file else [])
    warn("in both the test and the training set", copies_across_split(project.data))
    for notice in notices_with_flags(project) if with_notices else []:
        note(notice)


def note(sentence: str) -> None:
    progress.close()
    click.echo(sentence, err=True)


def warn(what: str, problems: Sequence[tuple[str, str]], most: int = 10) -> None:
    if problems:
        progress.close()
        lines = [f"{len(problems):,} {what}:", *(f"  {where}: {why}" for where, why in problems[:most])]
        click.echo("\n".join([*lines, "  ..."] if len(problems) > most else lines), err=True)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Options left out keep the API's defaults."""
    return {name: value for name, value in values.items() if value is not None}


def show(as_json: bool, value: Any, text: str) -> None:
    progress.close()
    click.echo(json.dumps(value) if as_json else text)


def deliver(items: "ExportableList", text: str, as_json: bool, format: str | None, out: Path | None) -> None:
    """Print picks or predictions, or write them in an exchange format."""
    from sslcore.data.formats.writers import as_download

    if out:
        items.write(out, format or "csv")
        text = f"Wrote {len(items):,} images to {out}."
    elif format and (format != "csv" or as_json):
        raise UserError(f"--format {format} needs --out PATH.")
    elif format:
        text = as_download(format, items.data, items.records).decode("utf-8-sig").rstrip()
    show(as_json, [each._asdict() for each in items], text)


def table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(str(c).ljust(w) for c, w in zip(row, widths, strict=True)).rstrip() for row in rows)
