"""Faults that the user can mend. The command line prints each as one line, with no traceback."""


class WebtextError(Exception):
    """The work could not be done. The message names the cause."""

    exit_status = 1


class InputError(WebtextError, ValueError):
    """A file is damaged, or is not what it was given as."""


class UsageError(WebtextError, ValueError):
    """An argument or setting is wrong. Raised before any work starts."""

    exit_status = 2
