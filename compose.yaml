# Toprung on PostgreSQL, Redis and Kafka, on one machine. This file has not been run yet; see docs/scaling.md.
#
#   POSTGRES_PASSWORD=$(openssl rand -hex 16) docker compose up      (keep the password for the next start)
#   docker compose exec api cat /data/admin.key

x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 120s # to finish its requests and write a checkpoint
  depends_on: [postgres, redis, kafka]
  environment:
    TOPRUNG_DATABASE: postgresql://toprung@postgres/toprung
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    TOPRUNG_REDIS: redis://redis:6379

services:
  api:
    <<: *node
    command: serve --no-updater
    ports: ["127.0.0.1:8400:8400"]

  updater:
    <<: *node
    command: serve --kafka kafka:19092 --topic results
    deploy:
      replicas: 2 # one updates the index and the other stands by; both consume

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: -c shared_buffers=1GB -c max_wal_size=8GB
    environment:
      POSTGRES_USER: toprung
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    restart: unless-stopped
    command: --maxmemory-policy noeviction
    volumes: ["redis:/data"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  postgres:
  redis:
  kafka:
