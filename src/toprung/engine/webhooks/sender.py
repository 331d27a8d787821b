"""Delivers the outbox. A webhook with messages due has a thread to itself, so a slow one holds up no other."""

import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook as Signer

from toprung.log import outbox
from toprung.log.interface import Sql
from toprung.log.outbox import Message
from toprung.model import limits
from toprung.model.times import SECOND
from toprung.model.webhooks import Webhook
from toprung.trouble import Trouble

_FIRST_PAUSE, _LONGEST_PAUSE = 5 * SECOND, 3600 * SECOND


class Sender:
    def __init__(self, sql: Sql, clock: Callable[[], int]) -> None:
        self._sql, self._clock = sql, clock
        self._threads: dict[str, threading.Thread] = {}
        self._is_open = True
        self._noting = threading.Lock()
        self._trouble = Trouble("deliver webhooks")

    def close(self) -> None:
        """A message that is on its way is not waited for. It stays in the outbox, and is sent again."""
        with self._noting:
            self._is_open = False

    def send_due(self, hooks: Sequence[Webhook]) -> None:
        self._threads = {hook: thread for hook, thread in self._threads.items() if thread.is_alive()}
        for hook in hooks:
            if hook.id not in self._threads and (due := outbox.due(self._sql, hook.id, self._clock(), 500)):
                self._threads[hook.id] = threading.Thread(
                    target=self._send, args=(hook, due), name="toprung-webhook", daemon=True
                )
                self._threads[hook.id].start()

    def _send(self, hook: Webhook, due: list[Message]) -> None:
        try:
            with httpx.Client(timeout=limits.WEBHOOK_SECONDS) as client:
                for message in due:
                    is_stale = message.expires_at is not None and message.expires_at < self._clock()
                    if not self._note(message, None if is_stale else _post(client, hook, message)):
                        break
            self._trouble.passed()
        except Exception as error:
            self._trouble.failed(error)

    def _note(self, message: Message, error: str | None) -> bool:
        """Say whether to go on to the next. After a failure, it waits for another turn."""
        with self._noting:
            if self._is_open and error:
                pause = min(_FIRST_PAUSE * 3 ** min(message.attempts, 9), _LONGEST_PAUSE)
                outbox.put_off(self._sql, message, self._clock() + pause, error)
            elif self._is_open:
                outbox.remove(self._sql, message)
            return self._is_open and not error


def _post(client: httpx.Client, hook: Webhook, message: Message) -> str | None:
    """Return what went wrong, if anything. A redirect is not followed, and the reply's body is not read."""
    now = datetime.now(UTC).replace(microsecond=0)
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(hook.secret or "").sign(message.id, now, message.body),
    }
    try:
        with client.stream("POST", hook.url, content=message.body, headers=headers) as reply:
            return None if reply.is_success else f"it answered {reply.status_code}"
    except (httpx.HTTPError, UnicodeError) as error:
        return f"{type(error).__name__}: {str(error)[:200]!r}"
