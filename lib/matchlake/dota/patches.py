"""Names of the game's patches, such as 7.35 or 7.35b."""

import re
import string

PATCH = re.compile(r"[0-9]+\.[0-9]+[a-z]?")


def patch_name(patch: str | float) -> str:
    """A patch's usual spelling. Versions have two decimals: a spreadsheet's 7.3 was 7.30, and its 7 was 7.00."""
    text = f"{patch:.6g}" if isinstance(patch, float) else str(patch).strip().replace(",", ".")
    if re.fullmatch(r"[0-9](\.[0-9]{1,2})?([eE]\+0+)?", text):
        return f"{float(text):.2f}"
    return text


def version_of(patch: str) -> str:
    """7.35b is a part of 7.35."""
    return patch.rstrip(string.ascii_lowercase)
