"""The Python API. The command line and the dashboard are thin fronts on the same functions."""

from sslcore.api.explaining import explain
from sslcore.api.labelling import export_labels, pick, predict
from sslcore.api.opening import delete, inspect, list_runs, open_data, open_run, storage
from sslcore.api.projects import delete_project, list_projects
from sslcore.api.studies import compare, report, simulate
from sslcore.api.training import embed, export_model, refit, resume, train

__all__ = [
    "compare", "delete", "delete_project", "embed", "explain", "export_labels", "export_model", "inspect",
    "list_projects", "list_runs", "open_data", "open_run", "pick", "predict", "refit", "report", "resume", "simulate",
    "storage", "train",
]  # fmt: skip
