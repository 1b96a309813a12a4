"""Failures that people see as one line, never as a traceback."""


class UnblockerError(Exception):
    """Something outside went wrong. The message names the cause."""


class UsageError(UnblockerError):
    """The command line, the policy file or another input is wrong."""


class StoreError(UnblockerError):
    """The store cannot be used, so nothing may be written to AWS."""
