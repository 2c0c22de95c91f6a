"""An exception in a user's code, in one line."""

import traceback
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def account_of(error: BaseException) -> str:
    """With the last place in it that is not ours."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        f"{each.filename}:{each.lineno}"
        for each in frames
        if not Path(each.filename).is_relative_to(_PACKAGE)
    ]
    text = str(error)
    if isinstance(error, SyntaxError):
        text, places = error.msg, [f"{error.filename}:{error.lineno}"]
    return f"{type(error).__name__}{f': {text}' if text else ''}{f' ({places[-1]})' if places else ''}"
