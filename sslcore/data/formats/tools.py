"""Reading the formats of annotation tools: CVAT, Label Studio and FiftyOne."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from sslcore.data.account import Account
from sslcore.data.formats.cells import several_labels
from sslcore.data.formats.entries import HUMAN, Entry, Finding, ParsedFile, Problem
from sslcore.data.formats.escapes import from_cvat_label
from sslcore.data.formats.headings import key_of, position_of, unclear, unused
from sslcore.data.formats.names import ImageNames
from sslcore.data.options import ReadOptions
from sslcore.data.vocabulary import part_named
from sslcore.errors import UserError
from sslcore.wording import listed

Branch = tuple[str, ...]  # a choice, after its ancestors in a taxonomy

TAG = "tag"  # what `label_column` calls a CVAT tag's own label
UNSET = "__undefined__"
QUESTION_TYPES = ("choices", "taxonomy")


def read_cvat(file: Path, _: ImageNames, options: ReadOptions) -> ParsedFile:
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"it is not valid XML ({error})") from error
    if root.tag != "annotations" or root.find("track") is not None:
        raise UserError('it is not in the format "CVAT for images 1.1"')
    if root.find("image/*") is not None and root.find("image/tag") is None:
        raise UserError("it has shapes but no tags, and only a tag labels a whole image")
    if options.path_column is not None:
        position_of(options.path_column, ["name"])
    values: dict[str, set[str]] = defaultdict(set, {TAG: set()})
    for tag in root.iterfind("image/tag"):
        for column, value in _tag_values(tag).items():
            values[column].add(value)
    columns = list(values)
    chosen = (
        _choose_attribute(values)
        if options.label_column is None
        else columns[position_of(options.label_column, columns)]
    )

    findings: list[Finding] = []
    for image in root.iterfind("image"):
        name, part = image.get("name", ""), part_named(image.get("subset", "")) or ""
        entry = Entry(f"image {image.get('id')}", (name, unquote(name)), part=part)
        tags = image.findall("tag")
        for tag in tags:
            is_guess = from_cvat_label(tag.get("label", ""))[1] or tag.get("source") == "auto"
            findings.append(entry._replace(label=_tag_values(tag).get(chosen, ""), is_guess=is_guess))
        if part and not tags:
            findings.append(entry)
    summary = "Classes are CVAT's tags" if chosen == TAG else f"Classes are the attribute “{chosen}” of CVAT's tags"
    if any(isinstance(found, Entry) and found.part for found in findings):
        summary += ", and its subsets are the split"
    notices = unused([column for column in columns if column != chosen and len(values[column]) > 1])
    return ParsedFile(findings, Account([summary + "."], notices), columns)


def _tag_values(tag: ElementTree.Element) -> dict[str, str]:
    attributes = {each.get("name", ""): (each.text or "").strip() for each in tag.iterfind("attribute")}
    values = attributes | {TAG: from_cvat_label(tag.get("label", ""))[0]}
    return {name: value for name, value in values.items() if value not in ("", UNSET)}


def _choose_attribute(values: dict[str, set[str]]) -> str:
    """One tag on every image tells nothing, so the classes are then in its attributes."""
    varied = [column for column in values if len(values[column]) > 1]
    if not varied or TAG in varied:
        return TAG
    if len(varied) > 1 or values[varied[0]] == {"true", "false"}:
        raise unclear(
            "every tag has the same label, so an attribute may hold the class", "label_column", [*varied, TAG]
        )
    return varied[0]


def is_fiftyone(content: Any) -> bool:
    if not isinstance(content, dict) or not isinstance(content.get("labels"), dict):
        return False
    return "classes" in content or any(isinstance(value, dict) for value in content["labels"].values())


def read_fiftyone(content: dict[str, Any], options: ReadOptions) -> ParsedFile:
    refuse_columns(options)
    samples = [_fiftyone_sample(key, content) for key, value in content["labels"].items() if value is not None]
    return ParsedFile(samples, Account(["Classes are FiftyOne's labels."]))


def refuse_columns(options: ReadOptions) -> None:
    """For formats that have none."""
    for wanted in (options.path_column, options.label_column):
        if wanted is not None:
            position_of(wanted, [])


def _fiftyone_sample(key: str, content: dict[str, Any]) -> Finding:
    value = content["labels"][key]
    attributes = (value.get("attributes") or {}) if isinstance(value, dict) else {}
    if "source" not in attributes:
        # FiftyOne drops attributes unless asked, and our guesses would then pass for people's labels.
        raise UserError(
            f"it does not say whether a person labelled {key}. Export it from FiftyOne with "
            "include_attributes=True, with a source of human or model on each label"
        )
    name, label = attributes.get("source_path", key), value["label"]
    if isinstance(label, int):
        label = dict(enumerate(content["classes"]))[label]
    return Entry(key, (name,), str(label or ""), attributes["source"] != HUMAN)


def is_label_studio(items: Sequence[Any]) -> bool:
    return bool(items) and all(isinstance(item, dict) and isinstance(item.get("data"), dict) for item in items)


def read_label_studio(tasks: Sequence[dict[str, Any]], images: ImageNames, options: ReadOptions) -> ParsedFile:
    """What annotators chose in each task or, if they chose nothing, what was predicted."""
    given = [list(_results(task.get("annotations") or task.get("completions"))) for task in tasks]
    predicted = [list(_results(task.get("predictions"))) for task in tasks]
    answers, guesses = ([_answers(results) for results in each] for each in (given, predicted))
    questions = _questions(answers) or _questions(guesses)
    other_kinds = {str(result.get("type")) for each in given for result in each} - set(QUESTION_TYPES)
    if other_kinds and not any(answers):
        raise UserError(f"it has {listed(sorted(other_kinds))} but no choices, and only a choice labels a whole image")
    chosen = _choose_question(questions, options)
    class_of = _class_names({branch for each in (*answers, *guesses) for one in each.get(chosen, ()) for branch in one})
    fields = list(dict.fromkeys(key for task in tasks for key in task["data"]))
    field = None if options.path_column is None else fields[position_of(options.path_column, fields)]

    findings: list[Finding] = []
    for at, (task, answer, guess) in enumerate(zip(tasks, answers, guesses, strict=True), 1):
        data, where = task["data"], f"task {task.get('id', at)}"
        name = str(data.get(field, "")) if field else _image_of(data, images)
        part = part_named(str(data.get("split") or "")) or ""
        for branches in answer.get(chosen) or [each[:1] for each in guess.get(chosen, [[]])[:1]]:
            labels = [class_of[branch] for branch in branches]
            if len(labels) > 1:
                findings.append(Problem(where, f"{name} {several_labels(labels)}"))
            else:
                group = str(data.get("group") or "")
                findings.append(Entry(where, (name,), "".join(labels), chosen not in answer, group, part))
    summary = [f"Classes are the answers to Label Studio's question “{chosen}”."] if chosen else []
    return ParsedFile(findings, Account(summary, unused([each for each in questions if each != chosen])), questions)


def _image_of(data: dict[str, Any], images: ImageNames) -> str:
    texts = (value for value in data.values() if isinstance(value, str))
    return str(data.get("source_path") or data.get("image") or next((text for text in texts if text in images), ""))


def _results(answers: list[Any] | None) -> Iterator[dict[str, Any]]:
    for answer in answers or []:
        if isinstance(answer, dict) and not (answer.get("was_cancelled") or answer.get("skipped")):
            yield from answer.get("result") or []


def _answers(results: Sequence[dict[str, Any]]) -> dict[str, list[list[Branch]]]:
    """By question, what each annotator chose. A choice that belongs to a shape says nothing of the whole image."""
    answers = defaultdict(list)
    for result in results:
        if (kind := result.get("type")) in QUESTION_TYPES and not result["value"].keys() & {"x", "points", "rle"}:
            choices = result["value"][kind]
            branches = [tuple(map(str, choice)) if isinstance(choice, list) else (str(choice),) for choice in choices]
            deepest = [one for one in branches if one and not any(other[:-1] == one for other in branches)]
            if deepest:
                answers[str(result.get("from_name") or kind)].append(deepest)
    return answers


def _questions(answers: Sequence[dict[str, Any]]) -> list[str]:
    """The most answered first."""
    return [question for question, _ in Counter(question for each in answers for question in each).most_common()]


def _choose_question(questions: list[str], options: ReadOptions) -> str:
    if options.label_column is not None:
        return questions[position_of(options.label_column, questions)]
    likely = [question for question in questions if key_of(question) == "label"] or questions
    if len(likely) > 1:
        raise unclear("its annotators answered several questions", "label_column", questions)
    return likely[0] if likely else ""


def _class_names(branches: set[Branch]) -> dict[Branch, str]:
    """The last step of each branch, unless another ends the same way."""
    ends = Counter(branch[-1] for branch in branches)
    return {branch: branch[-1] if ends[branch[-1]] == 1 else "/".join(branch) for branch in branches}
