"""Everything twopart raises on purpose."""


class TwopartError(Exception):
    """Base of all twopart errors."""


class CorruptDataError(TwopartError, ValueError):
    """Compressed data is truncated, damaged or not twopart's."""


class LimitError(TwopartError, ValueError):
    """A size is past a stated limit."""


class OptionError(TwopartError, ValueError):
    """An option is out of range or contradicts another."""


class InputError(TwopartError, ValueError, TypeError):
    """The data is not of a kind that this call can code."""


class MachineCodeError(TwopartError, RuntimeError):
    """twopart's machine code cannot be loaded, or in a checkout cannot be built."""
