"""Storing the label keys that a browser sends. It sends them again until it has an answer."""

from typing import Any

from sslcore.app.state import app_state
from sslcore.data.names import tidy
from sslcore.wording import stepped
from sslcore.workspace.annotations import SPOT_CHECK

KEYBOARD = "keyboard"


def store(project_id: str, actions: list[dict[str, str]]) -> dict[str, Any]:
    """What can never be stored is `refused`, with the reason. Any other failure is raised, and tried again."""
    project = app_state().project_with(project_id, [action["path"] for action in actions if "path" in action])
    if project is None:
        return {"revision": 0, "said": "", "refused": ["The project has been deleted."]}
    said, refused = "", []
    for action in actions:
        kind, said = action["kind"], ""
        if kind in ("undo", "redo"):
            step = project.undo if kind == "undo" else project.redo
            said = stepped(kind, step(action["batch"], request=action["id"]))
        elif (path := action["path"]) not in project.rows:
            refused.append(f"{path} is no longer among the images.")
        elif kind == "label" and not tidy(action["label"]):
            refused.append("A class needs a name.")
        else:
            project.mark(
                {path: action["label"]} if kind == "label" else {},
                skip=[path] if kind == "skip" else [],
                exclude=[path] if kind == "exclude" else [],
                origin=SPOT_CHECK if action["origin"] == SPOT_CHECK else KEYBOARD,
                batch=action["id"],
            )
    app_state().session(project).refresh()
    return {"revision": project.revision, "said": said, "refused": refused}
