"""The one exception that every front shows as a plain message."""


class UserError(Exception):
    """A problem the user can fix. The message names the cause and needs no traceback."""


def plain_words(error: BaseException) -> str:
    """Any failure as one message for the person who has to deal with it."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    first_line = str(error).strip().partition("\n")[0]
    if "No space left" in first_line:  # safetensors has its own kind of error
        return "No space left on device."
    if isinstance(error, MemoryError) or "out of memory" in first_line or "can't allocate memory" in first_line:
        return "Memory ran out. Use a smaller batch, a lower resolution or frozen mode."
    return f"Something unexpected went wrong ({type(error).__name__}: {first_line})."
