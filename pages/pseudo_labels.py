"""How far the model's guesses can be trusted, and what deserves a second look."""

from sslcore.ui.changes import follow_changes, undo_buttons
from sslcore.ui.choosing import data_bar
from sslcore.ui.review.lists import review_lists
from sslcore.ui.review.models import choose_model, outcome_of_choice
from sslcore.ui.review.thresholds import threshold_panel

bar, project = data_bar()
if project:
    with bar:
        run = choose_model(project)
        undo_buttons(project)
    follow_changes(project)
    if outcome := outcome_of_choice(project, run):
        threshold_panel(outcome)
        review_lists(project, outcome)
