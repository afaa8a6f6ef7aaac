"""Writes the reference of methods and parameters, and what `sslcore list` prints, from their own declarations."""

import json

from benchmarks.common import DOCS
from sslcore.data.builtin import BUILT_IN
from sslcore.methods import METHODS, PRETEXTS
from sslcore.methods.base.gradient import SemiSupervisedParams
from sslcore.params import Param
from sslcore.strategies import STRATEGIES

PAGE = DOCS / "methods.md"
LISTING = DOCS.parent / "sslcore/cli/catalogue.json"
MARKER = "<!-- Below here, the page is written by `python -m benchmarks.catalogue`. -->\n"


def table(params: dict[str, Param]) -> list[str]:
    lines = ["| Parameter | Default | Meaning |", "| --- | --- | --- |"]
    for name, each in params.items():
        usual = each.defaults["scratch"]
        others = [f"{mode}: {value}" for mode, value in each.defaults.items() if value != usual]
        choices = f" One of: {', '.join(each.choices)}." if each.choices else ""
        lines.append(f"| `{name}` | {'; '.join([str(usual), *others])} | {each.help}{choices} |")
    return [*lines, ""] if params else []


def reference() -> str:
    shared = SemiSupervisedParams.declared()
    lines = ["", "## Parameters of all gradient methods", "", *table(shared)]
    for name in METHODS:
        method = METHODS[name]
        card, own = method.card, {k: v for k, v in method.Params.declared().items() if v != shared.get(k)}
        lines += [f"## `{name}`", "", f"{card.idea} ({card.paper}.)", "", f"- Assumes: {card.assumption}"]
        lines += [f"- Choose it when: {card.choose_when}", f"- Modes: {', '.join(method.modes)}", "", *table(own)]
    lines += ["## Pretraining tasks", ""]
    for name in PRETEXTS:
        card = PRETEXTS[name].card
        lines.append(f"- `{name}`: {card.idea} Assumes: {card.assumption} ({card.paper}.)")
    return "\n".join([*lines, ""])


def listing() -> str:
    described = {
        "methods": {name: METHODS[name].card.choose_when for name in METHODS},
        "strategies": {name: STRATEGIES[name].description for name in STRATEGIES},
        "pretraining": {name: PRETEXTS[name].card.choose_when for name in PRETEXTS},
        "datasets": {name: each.description for name, each in BUILT_IN.items()},
    }
    lists = {kind: [{"name": n, "description": d} for n, d in each.items()] for kind, each in described.items()}
    return json.dumps(lists, indent=1) + "\n"


if __name__ == "__main__":
    LISTING.write_text(listing(), encoding="utf-8")
    PAGE.write_text(PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + reference(), encoding="utf-8")
