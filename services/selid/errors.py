"""Errors that a user can act on."""


class SelidError(Exception):
    """The run failed. The command prints the message as one line and exits with 1."""


class UsageError(SelidError):
    """A flag or setting is wrong. The command exits with 2."""
