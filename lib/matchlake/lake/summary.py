"""What a job returns."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

# In users' text, one of these could steer the terminal.
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Summary:
    """What a job did: `text` for a person, `details` for a program."""

    text: str
    details: dict[str, Any] = field(default_factory=dict)
    exit_code: int = 0

    def __repr__(self) -> str:
        return self.text

    def printed_as(self, output: str) -> "Summary":
        return replace(self, text=json.dumps(self.details, default=str)) if output == "json" else self
