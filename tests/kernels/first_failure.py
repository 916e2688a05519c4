"""Ends a check at its first failure. Shrinking it and finding others is most of the cost."""

from unittest import mock

from opconform.conformance.examiner import Examiner


class _Found(BaseException):
    pass


def first_failure(entry, seed, **changes):
    """The first failure that `check` would report, or None if the kernel passes."""
    attempt = Examiner.attempt

    def attempt_or_stop(*arguments, **keywords):
        trial = attempt(*arguments, **keywords)
        if trial.failures:
            raise _Found(trial.failures[0])
        return trial

    try:
        with mock.patch.object(Examiner, "attempt", attempt_or_stop):
            entry.check(seed, **changes)
    except _Found as found:
        return found.args[0]
    return None
