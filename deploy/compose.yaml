# The server on one machine. docs/deploying.md says what goes into .env.
name: paceline

x-server: &server
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: .env
  environment:
    PACELINE_URL: ${PACELINE_URL:?set it in .env}
    DATABASE_URL: postgresql://paceline:${POSTGRES_PASSWORD:?set it in .env}@postgres/paceline
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
  volumes: [home:/data]
  init: true

x-after-migrating: &after-migrating
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: paceline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=paceline]
      interval: 3s
      retries: 20

  # Its messages only wake workers, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    ports: ["${REDIS_BIND:-127.0.0.1}:6379:6379"]

  migrate:
    <<: *server
    command: [paceline, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: [*server, *after-migrating]
    ports: ["${WEB_BIND:-127.0.0.1}:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 30s

  scheduler:
    <<: [*server, *after-migrating]
    command: [paceline, scheduler]

volumes:
  home:
  postgres:
