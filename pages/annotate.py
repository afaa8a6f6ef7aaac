"""From unlabelled images to labels and a model."""

from sslcore.app.annotate.view import annotate_bar, labelling
from sslcore.app.choosing import data_bar
from sslcore.app.state import app_state

bar, project = data_bar(part_will_do=True)
if project:
    session = app_state().session(project)
    with bar:
        way = annotate_bar(session)
    labelling(session, way)
