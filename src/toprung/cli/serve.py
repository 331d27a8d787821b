import os
from pathlib import Path
from typing import Annotated, Literal

from toprung.cli.options import DEFAULT_DATA, app, option, words
from toprung.model.errors import Invalid
from toprung.services import FriendsService, Kafka, Services
lazy from toprung.http import server
lazy from toprung.http.settings import Settings, Tls
lazy from toprung.http.throttle import RateLimits
lazy from toprung.http.tokens import TokenSettings
lazy from toprung.model import declared


@app.command()
def serve(
    data: Annotated[Path, option("--data", "Where this node keeps its files; made if missing.")] = DEFAULT_DATA,
    host: Annotated[str, option("--host", "The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, option("--port", "The port to listen on.", min=1, max=65_535)] = 8400,
    boards: Annotated[Path | None, option("--boards", "Apply this TOML file of leaderboards at the start.")] = None,
    log_format: Annotated[
        Literal["auto", "json", "text"], option("--log-format", "With auto, text on a terminal and JSON elsewhere.")
    ] = "auto",
    drain: Annotated[float, option("--drain-seconds", "How long a stop waits for requests.", min=0.1, max=3600)] = 20,
    database: Annotated[str | None, option("--database", "Keep the log in PostgreSQL: postgresql://...")] = None,
    redis: Annotated[str | None, option("--redis", "Keep the index in Redis or a cluster: redis://...")] = None,
    shards: Annotated[int | None, option("--shards", "How many shards a new Redis index gets.  [default: 16]")] = None,
    updater: Annotated[bool, option("--updater/--no-updater", "Whether this node may update the Redis index.")] = True,
    kafka: Annotated[str | None, option("--kafka", "Consume results from these brokers: HOST:PORT,...")] = None,
    topic: Annotated[str | None, option("--topic", "The Kafka topic of results.")] = None,
    kafka_group: Annotated[str | None, option("--kafka-group", "The consumer group, if not Toprung's own.")] = None,
    kafka_option: Annotated[list[str] | None, option("--kafka-option", "A librdkafka NAME=VALUE; repeatable.")] = None,
    friends_url: Annotated[str | None, option("--friends-url", "Ask this for friends; it holds {player}.")] = None,
    jwks_url: Annotated[str | None, option("--jwks-url", "Check player tokens with the keys published here.")] = None,
    jwt_issuer: Annotated[str | None, option("--jwt-issuer", "The `iss` that player tokens must have.")] = None,
    jwt_audience: Annotated[str | None, option("--jwt-audience", "The `aud` that player tokens must have.")] = None,
    player_rate: Annotated[float, option("--player-rate", "Requests a second for each player; 0 for any.")] = 20,
    anonymous_rate: Annotated[float, option("--anonymous-rate", "The same for each anonymous address.")] = 100,
    proxies: Annotated[str, option("--trusted-proxies", "Whose X-Forwarded-For to believe.")] = "127.0.0.0/8,::1",
    tls_cert: Annotated[Path | None, option("--tls-cert", "Serve HTTPS with this certificate chain.")] = None,
    tls_key: Annotated[Path | None, option("--tls-key", "The certificate's private key.")] = None,
    tls_client_ca: Annotated[
        Path | None, option("--tls-client-ca", "Require client certificates from this CA.")
    ] = None,
) -> None:
    """Run the server.

    The admin key is TOPRUNG_ADMIN_KEY, and player tokens are checked with TOPRUNG_JWT_SECRET. Either one that is not
    set is generated and kept in the data directory. Kafka's SASL password is TOPRUNG_KAFKA_PASSWORD, and
    the friends service's bearer token TOPRUNG_FRIENDS_TOKEN.
    """
    friends = FriendsService(friends_url, os.getenv("TOPRUNG_FRIENDS_TOKEN") or None) if friends_url else None
    services = Services(
        database, redis, shards, updater, _kafka(kafka, topic, kafka_group, kafka_option or []), friends
    )
    tokens = TokenSettings(os.getenv("TOPRUNG_JWT_SECRET") or None, jwks_url, jwt_issuer, jwt_audience)
    if (tls_cert or tls_key or tls_client_ca) and not (tls_cert and tls_key):
        raise Invalid("TLS needs both --tls-cert and --tls-key")
    tls = Tls(tls_cert, tls_key, tls_client_ca) if tls_cert and tls_key else None
    rates, admin_key = RateLimits(player_rate, anonymous_rate, words(proxies)), os.getenv("TOPRUNG_ADMIN_KEY") or None
    wanted = declared.read(boards) if boards else []
    settings = Settings(data, host, port, admin_key, tokens, services, rates, tls, wanted, log_format, drain)
    settings.start_logging()
    server.serve(settings)


def _kafka(brokers: str | None, topic: str | None, group: str | None, pairs: list[str]) -> Kafka | None:
    if not (brokers or topic or group or pairs):
        return None
    if not (brokers and topic):
        raise Invalid("consuming from Kafka needs both --kafka and --topic")
    if not all("=" in pair for pair in pairs):
        raise Invalid("--kafka-option takes NAME=VALUE, as in security.protocol=SASL_SSL")
    options = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    if password := os.getenv("TOPRUNG_KAFKA_PASSWORD"):
        options["sasl.password"] = password
    return Kafka(brokers, topic, group, options)
