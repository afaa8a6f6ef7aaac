"""The command line that repeats a run or a study."""

import shlex
from typing import Any

from sslcore.workspace.run import Run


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
    options = {"method": run.config.method, "budget": run.budget} | run.settings().keywords() | run.realism
    options |= run.options.changes() | run.columns
    line = command("train", run.source, run.folder_classes, run.label_file, options)
    return f"{line} --use-held-out" if run.uses_held_out else line
