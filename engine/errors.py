"""The one exception whose message is meant for users."""


class VCapError(Exception):
    """Names the cause and the remedy. Interfaces show it as it is, with no traceback."""
