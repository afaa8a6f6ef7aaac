"""The one exception that every front shows as a plain message."""

import traceback

PLUGIN_FILES: set[str] = set()


class UserError(Exception):
    """A problem the user can fix. The message names the cause and needs no traceback."""


def plain_words(error: BaseException) -> str:
    """Any failure as one message for the person who has to deal with it."""
    if isinstance(error, UserError):
        return str(error)
    if place := place_in_plugin(error):
        return f"{place}: {traceback.format_exception_only(error)[0].strip()}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    first_line = str(error).strip().partition("\n")[0]
    if "No space left" in first_line:  # safetensors has its own kind of error
        return "No space left on device."
    if isinstance(error, MemoryError) or "out of memory" in first_line or "can't allocate memory" in first_line:
        return "Memory ran out. Use a smaller batch, a lower resolution or frozen mode."
    return f"Something unexpected went wrong ({type(error).__name__}: {first_line})."


def place_in_plugin(error: BaseException) -> str | None:
    """The user's own line that failed or, if it was what a plug-in returned, the line of its class."""
    for frame, line in (frames := list(traceback.walk_tb(error.__traceback__))[::-1]):
        if frame.f_code.co_filename in PLUGIN_FILES:
            return f"{frame.f_code.co_filename}, line {line}"
    owners = (type(frame.f_locals.get("self")) for frame, _ in frames)
    return next((str(origin) for each in owners if (origin := vars(each).get("plugin_origin"))), None)
