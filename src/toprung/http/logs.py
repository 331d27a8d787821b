"""What a server says, on standard error: JSON lines, or text for a person.

No message is meant to hold a secret. But other libraries' errors quote what they were given, so every line is searched.
"""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

Format = Literal["auto", "json", "text"]

_SHAPES = [
    r"tr_[\w-]{43}",  # a key
    r"whsec_[\w+/=]+",
    r"eyJ[\w-]+\.[\w-]+\.[\w-]*",  # a player token
    r"(?<=://)[^/\s:@]*:[^/\s]+(?=@)",  # a URL's user and password
]
_SHORTEST = 6  # to hide a shorter secret would garble ordinary words


class Lines(logging.Formatter):
    def __init__(self, is_json: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        known = sorted({it for it in map(str.strip, secrets) if len(it) >= _SHORTEST}, key=len, reverse=True)
        self._is_json, self._secret = is_json, re.compile("|".join([*map(re.escape, known), *_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        said = {"message": record.getMessage(), "work": getattr(record, "work", None)}
        said["traceback"] = self.formatException(record.exc_info) if record.exc_info else None
        fields = {name: self._secret.sub("[secret]", text) for name, text in said.items() if text is not None}
        if self._is_json:
            return json.dumps({"time": time.isoformat(timespec="milliseconds"), "level": level, **fields})
        label = "" if record.levelno == logging.INFO else f"{level}: "
        return f"{time.astimezone():%H:%M:%S} {label}{fields['message']}\n{fields.get('traceback', '')}".rstrip(" \n")


def start(kind: Format, secrets: Iterable[str]) -> None:
    """Other libraries are heard from warnings up: httpx would name the URL of every webhook."""
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(kind == "json" or (kind == "auto" and not sys.stderr.isatty()), secrets))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("toprung").setLevel(logging.INFO)
    logging.captureWarnings(True)
    threading.excepthook = _thread_failed


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    name = failure.thread.name if failure.thread else "a thread"
    logging.getLogger("toprung").error("%s has failed", name, exc_info=failure.exc_value)
