"""From unlabelled images to labels and a model."""

from sslcore.ui.annotate.view import annotate_bar, labelling
from sslcore.ui.choosing import data_bar
from sslcore.ui.library import library

bar, project = data_bar(part_will_do=True)
if project:
    annotator = library().annotator(project)
    with bar:
        way = annotate_bar(annotator)
    labelling(annotator, way)
