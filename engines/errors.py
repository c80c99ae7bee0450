"""Failures that a user can mend. Each message is one line with the cause and the remedy."""


class PalletwatchError(RuntimeError):
    """The command can't go on. Exit status 1."""


class SettingsError(PalletwatchError, ValueError):
    """An argument or a settings file is wrong. Exit status 2."""


class ModelError(PalletwatchError):
    """A model folder is damaged, so no other engine would do better."""


class EngineError(PalletwatchError):
    """An engine can't start or has failed."""


def one_line(error: BaseException) -> str:
    """A library's message without its line breaks, or the error's name if it has none."""
    return " ".join(str(error).split())[:300] or type(error).__name__
