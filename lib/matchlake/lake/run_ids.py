"""Run ids. They sort by time, and also name models and mark the commits that jobs make."""

import re
import secrets
from datetime import datetime


def new_run_id(started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%S}{started.microsecond // 1000:03}-{secrets.token_hex(2)}"


def is_run_id(text: str | None) -> bool:
    return bool(re.fullmatch(r"\d{8}T\d{9}-[0-9a-f]{4}", text or ""))
