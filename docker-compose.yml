# make .env                                 writes the API key and the passwords, once
# docker compose up --scale worker=4        serves on port 8000
name: separatrix

x-separatrix: &separatrix
  build: .
  init: true
  restart: unless-stopped
  # Longer than SEPARATRIX_DRAIN_SECONDS.
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  volumes:
    - cache:/home/separatrix/.cache

x-urls: &urls
  SEPARATRIX_DATABASE_URL: postgresql://separatrix:${POSTGRES_PASSWORD:?run `make .env` first}@postgres:5432/separatrix
  SEPARATRIX_BROKER_URL: redis://:${REDIS_PASSWORD:?run `make .env` first}@redis:6379/0

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  api:
    <<: *separatrix
    command: [separatrix, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *urls
      SEPARATRIX_API_KEY: ${SEPARATRIX_API_KEY:?run `make .env` first}
    ports:
      - "${SEPARATRIX_PORT:-8000}:8000"
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *separatrix
    # One process a container, so that --scale counts cores.
    command: [separatrix, worker, --concurrency, "1"]
    environment: *urls
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, separatrix_worker.health]

  redis:
    image: redis:7-alpine
    # Messages only wake workers, so nothing is kept on disk.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?run `make .env` first}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run `make .env` first}
    healthcheck:
      <<: *checks
      interval: 3s
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  postgres:
    image: postgres:17-alpine
    # A worker of one process keeps two connections.
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: separatrix
      POSTGRES_DB: separatrix
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run `make .env` first}
    volumes:
      - record:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      interval: 3s
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, separatrix]

volumes:
  record:
  cache:
