"""Starting the dashboard, and looking after its workspace."""

import os
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sslcore
from sslcore.cli import common
from sslcore.cli.common import common_options, show, workspace_option
from sslcore.data.access import LOOPBACK, ROOTS, require_protection
from sslcore.errors import UserError

if TYPE_CHECKING:
    from sslcore.workspace.project import Project

PACKAGE = Path(__file__).parent.parent


@click.command()
@click.argument("data", required=False)
@click.option("--port", type=click.IntRange(1, 65535), help="Default: 8501, or the next free one.")
@click.option("--host", default=LOOPBACK[0], show_default=True, help="The address to listen on.")
@click.option(
    "--data-root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Read only beneath this folder. Beyond loopback it is required, as is a password in $SSLCORE_PASSWORD.",
)
@common.classes_option
@common.class_level_option
@click.option("--browser/--no-browser", default=True, help="Open a browser tab.")
@workspace_option
def app(
    data: str | None,
    port: int | None,
    host: str,
    data_root: str | None,
    classes: str | None,
    class_level: int | str | None,
    browser: bool,
) -> None:
    """Open the dashboard."""
    from sslcore.workspace.home import Workspace

    if data_root:
        os.environ[ROOTS] = data_root
    require_protection(host)
    workspace = Workspace()
    if data:
        from sslcore.data.sources import locate

        os.environ["SSLCORE_APP_DATA"] = locate(data)
    if data and (classes or class_level):
        from sslcore.workspace.project import Project

        choices = common.given({"class_level": class_level})
        Project(workspace, data, choices=choices).choose_classes(None if classes == "none" else choices)
    # A wheel carries the dashboard inside the package; a checkout has it at the top.
    script = next(file for file in (PACKAGE / "dashboard/app.py", PACKAGE.parent / "app.py") if file.exists())
    flags = [f"--server.address={host}"]
    if port:
        flags.append(f"--server.port={port}")
    if not browser:
        flags.append("--server.headless=true")
    if host in ("0.0.0.0", "::"):  # or Streamlit asks a web service for this computer's address
        flags.append("--browser.serverAddress=localhost")
    sys.argv = ["streamlit", "run", str(script), *flags]
    # Streamlit sets Plotly up if it can import it, which delays the page. Only Plotly's JavaScript is used here.
    sys.modules["plotly"] = None  # type: ignore[assignment]
    import_module("streamlit")
    del sys.modules["plotly"]
    runpy.run_module("streamlit", run_name="__main__")


@click.command()
@common_options
def prepare(as_json: bool) -> None:
    """Compile UMAP and download the backbone, so that the first demo is quick."""
    from sslcore.embeddings.timm_backbone import DEFAULT_BACKBONE, DEFAULT_RESOLUTION, TimmBackbone
    from sslcore.neighbors.umap_process import UMAP

    click.echo("Compiling UMAP, which takes a minute or two the first time, and fetching the backbone.", err=True)
    UMAP.is_ready()
    try:
        has_backbone = bool(TimmBackbone((3, DEFAULT_RESOLUTION, DEFAULT_RESOLUTION), DEFAULT_BACKBONE).load())
    except UserError as error:
        has_backbone = False
        click.echo(f"{error}\nThe built-in data works without it.", err=True)
    ready = {"umap": UMAP.is_ready(wait=True), "backbone": has_backbone}
    show(as_json, ready, "\n".join(f"{name}: {'ready' if ok else 'not available'}" for name, ok in ready.items()))


@click.command()
@common.data_argument
@click.option("--ray", metavar="ADDRESS", help="Spread the work over a Ray cluster.")
@common.feature_options
@common_options
def embed(project: "Project", as_json: bool, **settings: Any) -> None:
    """Compute and cache the backbone's features of DATA, so that nothing waits for them later."""
    count, width = sslcore.embed(project, progress=common.progress, **common.given(settings)).shape
    show(as_json, {"images": count, "dimensions": width}, f"The features of {count:,} images are cached.")


@click.command()
@common_options
def storage(as_json: bool) -> None:
    """List the runs, studies and caches in the workspace, with their sizes."""
    items = sslcore.storage()
    text = common.table([(item.name, item.kind, f"{item.bytes / 1e6:,.1f} MB") for item in items])
    show(as_json, [item._asdict() for item in items], text or "Nothing is stored but labels.")


@click.command()
@click.argument("names", nargs=-1, required=True)
@common_options
def delete(names: tuple[str, ...], as_json: bool) -> None:
    """Delete runs, studies or caches, by the NAMES that `storage` lists."""
    sslcore.delete(*names)
    show(as_json, {"deleted": names}, f"Deleted {', '.join(names)}.")


COMMANDS = (app, prepare, embed, storage, delete)
