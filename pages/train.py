"""Choose a method and a label budget, and watch it learn."""

from sslcore.app.train.controls import control_bar
from sslcore.app.train.view import show_runs

if chosen := control_bar():
    show_runs(*chosen)
