"""Methods, or picking strategies, against each other on the same splits."""

from sslcore.ui.compare.controls import control_bar
from sslcore.ui.compare.view import show_studies

if chosen := control_bar():
    show_studies(*chosen)
