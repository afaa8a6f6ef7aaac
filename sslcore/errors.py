"""The one exception that every front shows as a plain message."""


class UserError(Exception):
    """A problem the user can fix. The message names the cause and needs no traceback."""
