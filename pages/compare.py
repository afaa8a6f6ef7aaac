"""Methods, or picking strategies, against each other on the same splits."""

from sslcore.app.compare.controls import control_bar
from sslcore.app.compare.view import show_studies

if chosen := control_bar():
    show_studies(*chosen)
