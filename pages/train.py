"""Choose a method and a label budget, and watch it learn."""

from sslcore.ui.train.controls import control_bar
from sslcore.ui.train.view import show_runs

if chosen := control_bar():
    show_runs(*chosen)
