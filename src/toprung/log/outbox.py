"""Webhooks, the messages that they have yet to be sent, and the leaders that have been announced."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from toprung.log.interface import Sql
from toprung.model import parse
from toprung.model.webhooks import Webhook


class Message(NamedTuple):
    webhook: str
    id: str
    body: str
    due_at: int
    expires_at: int | None = None
    attempts: int = 0
    error: str | None = None


def webhooks(sql: Sql) -> list[Webhook]:
    found = [msgspec.json.decode(text, type=Webhook) for (text,) in sql.rows("SELECT webhook FROM toprung.webhooks")]
    return sorted(found, key=lambda webhook: webhook.created_at)


def add_webhook(sql: Sql, webhook: Webhook) -> None:
    sql.change("INSERT INTO toprung.webhooks VALUES ($1, $2)", webhook.id, parse.encode(webhook).decode())


def remove_webhook(sql: Sql, webhook: str) -> None:
    with sql.atomically() as transaction:
        transaction.change("DELETE FROM toprung.webhooks WHERE id = $1", webhook)
        transaction.change("DELETE FROM toprung.outbox WHERE webhook = $1", webhook)


def add(sql: Sql, messages: Sequence[Message]) -> None:
    sql.change_each("INSERT INTO toprung.outbox VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING", messages)


def due(sql: Sql, webhook: str, now: int, n: int) -> list[Message]:
    query = "SELECT * FROM toprung.outbox WHERE webhook = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3"
    return [Message(*row) for row in sql.rows(query, webhook, now, n)]


def page(sql: Sql, webhook: str, after: str, n: int) -> list[Message]:
    query = "SELECT * FROM toprung.outbox WHERE webhook = $1 AND id > $2 ORDER BY id LIMIT $3"
    return [Message(*row) for row in sql.rows(query, webhook, after, n)]


def counts(sql: Sql, webhook: str) -> tuple[int, int]:
    """How many are waiting, and how many of those have failed."""
    waiting, failing = sql.rows("SELECT count(*), count(error) FROM toprung.outbox WHERE webhook = $1", webhook)[0]
    return waiting, failing


def remove(sql: Sql, message: Message) -> None:
    sql.change("DELETE FROM toprung.outbox WHERE webhook = $1 AND id = $2", message.webhook, message.id)


def put_off(sql: Sql, message: Message, until: int, error: str) -> None:
    statement = (
        "UPDATE toprung.outbox SET attempts = attempts + 1, due_at = $3, error = $4 WHERE webhook = $1 AND id = $2"
    )
    sql.change(statement, message.webhook, message.id, until, error)


def hasten(sql: Sql, webhook: str, now: int) -> None:
    sql.change("UPDATE toprung.outbox SET due_at = $2 WHERE webhook = $1 AND due_at > $2", webhook, now)


def boards_with_results(sql: Sql, after: int, until: int) -> list[int]:
    query = "SELECT DISTINCT board FROM toprung.results WHERE position > $1 AND position <= $2"
    return [board for (board,) in sql.rows(query, after, until)]


def leaders(sql: Sql, board: int) -> dict[str, str]:
    return dict(sql.rows("SELECT period, player FROM toprung.leaders WHERE board = $1", board))


def set_leaders(transaction: Sql, board: int, by_period: dict[str, str]) -> None:
    transaction.change("DELETE FROM toprung.leaders WHERE board = $1", board)
    transaction.change_each(
        "INSERT INTO toprung.leaders VALUES ($1, $2, $3)", [(board, *it) for it in by_period.items()]
    )


def forget_player(sql: Sql, player_id: str) -> None:
    """Drop the messages about them, and take them out of those about others."""
    quoted = parse.encode(player_id).decode()
    with sql.atomically() as transaction:
        transaction.change("DELETE FROM toprung.leaders WHERE player = $1", player_id)
        transaction.change("DELETE FROM toprung.outbox WHERE replace(body, $1, '') != body", f'"player_id":{quoted},')
        unnamed = "UPDATE toprung.outbox SET body = replace(body, $1, $2) WHERE replace(body, $1, '') != body"
        transaction.change(unnamed, f'"previous_player_id":{quoted}', '"previous_player_id":null')
