"""What one tab is looking at, for every page. The URL holds all of it, and leaves out what is at its default."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from sslcore.app.notices import notify
from sslcore.app.widgets import synced

T = TypeVar("T")

# The rest is about one data set, and goes when other data is chosen.
FOR_ANY_DATA = (
    "colouring",
    "boundary",
    "graph",
    "picks",
    "review",
    "threshold",
    "show",
    "slide",
    "scene",
    "playground",
)


def load() -> None:
    """At the start of each page. The URL is read only when it leads: a refresh on its way may carry an older one."""
    context = get_script_run_ctx()
    if "view-state" not in st.session_state or (context and context.is_history_navigation):
        st.session_state["view-state"] = _in_url()
        st.session_state["view-state-linked"] = set(_store())
    _publish()
    _stay_connected()


@st.fragment(run_every=600)
def _stay_connected() -> None:
    """After a restart of the server, only a page that refreshes sends its URL before a link can clear it."""


def get(name: str) -> str | None:
    return _store().get(name, [None])[0]


def put(name: str, value: object, resets: Iterable[str] = ()) -> None:
    """None removes the name. Each of `resets` goes too, with all the names below it: `set` takes `set.alpha`."""
    store, stale = _store(), [name for each in resets for name in _names_under(each)]
    for each in (*stale, name):
        st.session_state["view-state-linked"].discard(each)
    for each in stale:
        store.pop(each, None)
    if value is None:
        store.pop(name, None)
    else:
        store[name] = [_written(each) for each in value] or [""] if isinstance(value, list) else [_written(value)]
    _publish()


def put_data(source: str | None) -> None:
    others = [name for name in _store() if name.partition(".")[0] not in FOR_ANY_DATA]
    put("data", source, others if source != get("data") else [])


def read(name: str, parse: Callable[[list[str]], T], default: T) -> T:
    """A value that does not parse is dropped, with a word if a link asked for it."""
    if name not in _store():
        return default
    is_linked = name in st.session_state["view-state-linked"]
    st.session_state["view-state-linked"].discard(name)
    try:
        return parse(_store()[name])
    except (ValueError, KeyError):
        if is_linked:
            notify(f"The link asks for {name} “{', '.join(_store()[name])}”, which is not available here.", "error")
        put(name, None)
        return default


def chosen(name: str, options: Iterable[T], default: T) -> T:
    by_text = {_written(each): each for each in (*options, default)}
    return read(name, lambda texts: by_text[texts[0]], default)


def selectbox(label: str, options: Sequence[T], name: str, default: T, **others: Any) -> T:
    value = chosen(name, options, default)
    st.selectbox(label, options, options.index(value), **_bound(name, value, default, others, options))
    return value


def segmented_control(label: str, options: Sequence[T], name: str, default: T, **others: Any) -> T:
    value = chosen(name, options, default)
    st.segmented_control(label, options, default=value, required=True, **_bound(name, value, default, others, options))
    return value


def select_slider(label: str, options: Sequence[T], name: str, default: T, **others: Any) -> T:
    value = chosen(name, options, default)
    st.select_slider(label, options, value, **_bound(name, value, default, others, options))
    return value


def multiselect(label: str, options: Sequence[str], name: str, default: list[str], **others: Any) -> list[str]:
    def parse(texts: list[str]) -> list[str]:
        found = list(dict.fromkeys(filter(None, texts)))
        is_known = others.get("accept_new_options") or set(found) <= set(options)
        if not is_known or len(found) > others.get("max_selections", len(found)):
            raise ValueError
        return found

    value = read(name, parse, default)
    st.multiselect(label, list(dict.fromkeys([*options, *value])), value, **_bound(name, value, default, others))
    return value


def number(label: str, name: str, default: T, low: T, high: T, widget: Any = st.number_input, **others: Any) -> T:
    value = read(name, lambda texts: _within(texts[0], low, high), default)
    widget(label, low, high, value, **_bound(name, value, default, others))
    return value


def optional_number(
    label: str, name: str, default: int | None, low: int, high: int, is_shown: bool = True, **others: Any
) -> int | None:
    value = read(name, lambda texts: _within(texts[0], low, high) if texts[0] else None, default)
    if is_shown or value is None:  # in a closed menu it would miss its value, and report itself empty on opening
        st.number_input(label, low, high, None, **_bound(name, value, default, others | {"clearable": True}))
    return value


def pagination(pages: int, name: str) -> int:
    page = chosen(name, range(1, pages + 1), 1)
    st.pagination(pages, default=page, **_bound(name, page, 1, {"version": pages}))
    return page


def text_input(label: str, name: str, default: str = "", **others: Any) -> str:
    value = read(name, lambda texts: texts[0], default)
    st.text_input(label, value, **_bound(name, value, default, others))
    return value.strip()


def toggle(label: str, name: str, default: bool = False, **others: Any) -> bool:
    value = chosen(name, (True, False), default)
    st.toggle(label, value, **_bound(name, value, default, others))
    return value


def _bound(
    name: str, value: object, default: object, others: dict[str, Any], options: Sequence[object] = ()
) -> dict[str, Any]:
    """A widget's arguments. Besides its own, `others` may hold `put`'s `resets` and the options of `synced`."""
    resets, wording = others.pop("resets", ()), list(map(others.get("format_func", str), options))
    version, clearable = (others.pop("version", None), wording), others.pop("clearable", False)

    def changed(new: object) -> None:
        put(name, None if new == default else "" if new is None else new, resets)

    return others | synced(name, value, changed, version, clearable)


def _within(text: str, low: Any, high: Any) -> Any:
    if not low <= (value := type(low)(text)) <= high:
        raise ValueError
    return value


def _written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _names_under(prefix: str) -> list[str]:
    return [name for name in _store() if f"{name}.".startswith(f"{prefix}.")]


def _store() -> dict[str, list[str]]:
    return st.session_state["view-state"]


def _in_url() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def _publish() -> None:
    if _in_url() != _store():
        st.query_params.from_dict(_store())
