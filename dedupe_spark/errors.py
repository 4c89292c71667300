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


class GateError(DedupeError):
    """The run finished, but a gate refused to publish it."""

    exit_status = 3


def describe(error: Exception) -> str:
    """Our own message, or else the last line that names an error: Spark wraps the cause in pages of stack frames."""
    if isinstance(error, DedupeError):
        return str(error)
    lines = [line for line in str(error).splitlines() if "Error" in line or "Exception" in line]
    named = [line for line in lines if not line.startswith(("\t", " "))]
    return (named[-1] if named else f"{type(error).__name__}: {error}")[:600]
