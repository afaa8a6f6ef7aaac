"""What the headings of columns mean, and how a person is asked to choose among them."""

import re
import unicodedata
from collections.abc import Sequence

from sslcore.data.formats.entries import MissingColumn, UnclearColumn
from sslcore.data.vocabulary import words_of
from sslcore.wording import listed

# Headings as `key_of` gives them. Of path columns that agree, the first listed is used.
PATH = (
    "sourcepath", "path", "filepath", "imagepath", "imgpath", "relativepath", "filename", "imagefilename",
    "imagefile", "imagename", "imgname", "fname", "file", "image", "img", "photo", "picture", "imageurl",
    "url", "imageid", "index", "name", "id",
)  # fmt: skip
LABEL = ("label", "labels", "labelname", "class", "classname", "category", "choice", "tag", "target")
GUESS = ("guess", "prediction", "predicted", "predictedlabel", "predictedclass", "pred", "pseudolabel")
SPLIT = ("split", "subset", "partition", "datasplit")
LABEL_STUDIO = ("annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement")
REMARKS = ("confidence", "score", "rank", "pickrank", "reason", "note", "notes", "comment", "comments", "date")
GEOMETRY = ("width", "height", "xmin", "ymin", "xmax", "ymax", "x1", "y1", "x2", "y2", "bbox")
NEVER_LABELS = {*PATH, *LABEL_STUDIO, *REMARKS, *GEOMETRY, "source"}

# Words that give away a longer heading, such as "scan_id" or "true label".
IMAGE_WORDS = {"path", "file", "filename", "image", "img", "photo"}
PATH_WORDS = {*IMAGE_WORDS, "id", "idx", "index", "row"}
FOLDER_WORDS = {"folder", "subfolder", "directory", "dir", "dirname", "subdir", "path", "relativepath"}
LABEL_WORDS = {"label", "labels", "class", "classes", "category", "tags", "species", "breed", "diagnosis", "truth"}
GUESS_WORDS = {*GUESS, "predictions", "preds", "pseudo"}
REMARK_WORDS = {*REMARKS, "conf", "probability", "prob", "count", "by", "time", "source"}
MEASURE_WORDS = {"age", "weight", "mass", "length", "area", "price", "count", "latitude", "longitude", "lat", "lon"}
PROSE_WORDS = {"caption", "captions", "text", "description", "prompt", "sentence"}

MOST_COLUMNS_LISTED = 30


def key_of(heading: str) -> str:
    """In lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def mentions(heading: str, words: set[str]) -> bool:
    return not words.isdisjoint(words_of(heading))


def position_of(wanted: str, names: Sequence[str]) -> int:
    """Where the column that a person named is."""
    if wanted in names:
        return names.index(wanted)
    keys = [key_of(name) for name in names]
    if key_of(wanted) and key_of(wanted) in keys:
        return keys.index(key_of(wanted))
    choice = f"Its columns are: {listed(names, MOST_COLUMNS_LISTED)}" if names else "It has no columns to choose from"
    raise MissingColumn(f"it has no column {wanted!r}. {choice}")


def unclear(cause: str, option: str, candidates: Sequence[str]) -> UnclearColumn:
    flag = "--" + option.replace("_", "-")
    if len(candidates) == 1:
        return UnclearColumn(
            f'{cause}. To use “{candidates[0]}” all the same, give {flag} "{candidates[0]}"', option, candidates
        )
    names = listed(candidates, MOST_COLUMNS_LISTED)
    return UnclearColumn(f"{cause} ({names}). Choose one with {flag}", option, candidates)


def unused(names: Sequence[str]) -> list[str]:
    """A notice of the other things that could have given the classes, if there are any."""
    return [f"Not used: {listed(names)}. To take the classes from one, give --label-column."] if names else []
