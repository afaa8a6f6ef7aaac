"""The Python API. The command line calls it, and the dashboard queues the same work through `background`."""

from sslcore.api.experiments import compare, report, simulate
from sslcore.api.explaining import explain
from sslcore.api.labelling import export_labels, pick, predict
from sslcore.api.opening import delete, inspect, list_runs, open_data, open_run, storage
from sslcore.api.plugins import load_plugin
from sslcore.api.projects import delete_project, list_projects
from sslcore.api.training import embed, export_model, refit, resume, train
from sslcore.progress import silent

__all__ = [
    "compare", "delete", "delete_project", "embed", "explain", "export_labels", "export_model", "inspect",
    "list_projects", "list_runs", "load_plugin", "open_data", "open_run", "pick", "predict", "refit", "report",
    "resume", "silent", "simulate", "storage", "train",
]  # fmt: skip
