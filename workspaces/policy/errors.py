"""What a condition and the parsers behind it raise."""


class CannotEvaluate(Exception):
    """The message is safe to store in the clear: it quotes nothing from the call."""
