"""Environment variables in the URLs of a pipeline file, which keep secrets out of it."""

import os
import re
from urllib.parse import quote

from matchlake.lake.errors import UsageError


def expand_variables(url: str, setting: str) -> str:
    """The URL with a value for each `${NAME}`. `setting` is what an error calls it."""

    def value_of(match: re.Match[str]) -> str:
        value = os.environ.get(match[1])
        if not value:
            raise UsageError(f"{setting} needs the environment variable {match[1]}, which is not set")
        # In the place of a user or a password it is escaped, or an `@` in it would change the host.
        before, after = match.string[: match.start()], match.string[match.end() :]
        is_credential = before.endswith(("pass=", "user=")) or ("://" in before and re.match(r"[^/?]*@", after))
        return quote(value, safe="") if is_credential else value

    return re.sub(r"\$\{(\w+)\}", value_of, url.strip()).strip()
