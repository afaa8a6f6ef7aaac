"""The command line that repeats a run or a study."""

import shlex
from dataclasses import fields
from typing import Any

from sslcore.config import TrainConfig
from sslcore.workspace.run import Run


def changed(settings: TrainConfig) -> dict[str, Any]:
    given = ((each, getattr(settings, each.name)) for each in fields(settings))
    return {each.name: value for each, value in given if value != each.default and value != {}}


def command(
    name: str, source: str, folder_classes: bool | None, label_file: str | None, options: dict[str, Any]
) -> str:
    reading = {"classes": {True: "folders", False: "none", None: None}[folder_classes], "label_file": label_file}
    words = ["sslcore", name, source]
    for option, value in (options | reading).items():
        flag = option.replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{flag}" if value else f"--no-{flag}"]
        elif isinstance(value, dict):
            words += [word for pair in value.items() for word in ("--set", "{}={}".format(*pair))]
        elif value is not None:
            words += [f"--{flag}", ",".join(map(str, value)) if isinstance(value, list) else str(value)]
    return shlex.join(words)


def command_of(run: Run) -> str:
    options = {"method": run.config.method, "budget": run.budget} | changed(run.settings()) | run.realism
    options |= run.options.changes() | run.columns
    return (
        command("train", run.source, run.folder_classes, run.label_file, options)
        + " --use-held-out" * run.uses_held_out
    )
