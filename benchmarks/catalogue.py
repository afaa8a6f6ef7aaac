"""Writes the reference of methods and parameters from their own declarations."""

from benchmarks.common import DOCS
from sslcore.methods import NAMES, find_method
from sslcore.methods.parts.descent import SemiParams
from sslcore.methods.parts.params import Param

PAGE = DOCS / "methods.md"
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
    shared = SemiParams.declared()
    lines = ["", "## Parameters of all gradient methods", "", *table(shared)]
    for name in NAMES:
        method = find_method(name)
        card, own = method.card, {k: v for k, v in method.Params.declared().items() if v != shared.get(k)}
        lines += [f"## `{name}`", "", f"{card.idea} ({card.paper}.)", "", f"- Assumes: {card.assumption}"]
        lines += [f"- Choose it when: {card.choose_when}", f"- Modes: {', '.join(method.modes)}", "", *table(own)]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + reference(), encoding="utf-8")
