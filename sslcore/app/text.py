"""Wording that the pages share, and keeping users' text from being read as markup."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from sslcore.errors import UserError, plain_words
from sslcore.progress import Activity


def plain(text: str) -> str:
    """For anything that Streamlit renders as Markdown."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
    # Emoji codes, icons and bare links are found after escapes are gone, so a word joiner breaks them up.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


def duration(seconds: float) -> str:
    return f"about {seconds / 60:.0f} min" if seconds > 90 else f"about {seconds:.0f} s"


def show_activity(activity: Activity, suffix: str = "") -> None:
    words = [activity.name]
    if activity.total > 1:
        words.append(f"{activity.done:,} of {activity.total:,}")
    if (left := activity.seconds_left) is not None:
        words.append(f"{duration(left)} left")
    st.progress(min(activity.done / max(activity.total, 1), 1.0), " · ".join(filter(None, [*words, suffix])))


def show_changed_settings(changed: dict[str, object]) -> None:
    """Settings sit in a closed menu, and none may act unseen."""
    if changed:
        shown = {name: ", ".join(value) if isinstance(value, list) else value for name, value in changed.items()}
        listed = " · ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
        st.caption(plain(f"Settings: {listed}"))


@contextmanager
def mistakes_shown() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        st.error(plain(plain_words(error)), icon=":material/error:")
