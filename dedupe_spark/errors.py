"""The errors that a user can mend. The command line prints them without a traceback."""


class DedupeError(Exception):
    """A failure with a message meant for the user."""

    exit_status = 1


class ConfigError(DedupeError):
    """The config or a flag is wrong."""

    exit_status = 2


class InputError(DedupeError):
    """The input is missing, unreadable or ambiguous."""

    exit_status = 2
