"""The `sslcore` command. Commands import the heavy parts only when they run."""

import click

from sslcore.cli import labels, serving, studies, training
from sslcore.cli.common import Commands, workspace_option


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sslcore")
@workspace_option
def main() -> None:
    """Learn from few labels. DATA is a built-in name, a folder, an archive, Parquet or an .npz."""


for module in (serving, training, studies, labels):
    for command in module.COMMANDS:
        main.add_command(command)
