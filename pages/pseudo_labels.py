"""How far the model's guesses can be trusted, and what deserves a second look."""

from sslcore.app.changes import follow_changes, undo_buttons
from sslcore.app.choosing import data_bar
from sslcore.app.review.lists import review_lists
from sslcore.app.review.models import choose_model, outcome_of_choice
from sslcore.app.review.thresholds import threshold_panel

bar, project = data_bar()
if project:
    with bar:
        run = choose_model(project)
        undo_buttons(project)
    follow_changes(project)
    if outcome := outcome_of_choice(project, run):
        threshold_panel(outcome)
        review_lists(project, outcome)
