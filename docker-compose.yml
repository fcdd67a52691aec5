# Production mode: see docs/guides/deployment.md. Settings and POSTGRES_PASSWORD go in .env, beside this file.
name: secondkey

x-secondkey: &secondkey
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: .env, required: false}
  environment:
    SECONDKEY_DATA_DIR: /data
    SECONDKEY_DATABASE_URL: postgresql://secondkey@postgres:5432/secondkey
    SECONDKEY_REDIS_URL: redis://redis:6379/0
    SECONDKEY_PUBLIC_URL: ${SECONDKEY_PUBLIC_URL:-http://127.0.0.1:${WEB_PORT:-8000}}
    # `web` is the name by which the gateway reaches the server.
    SECONDKEY_ALLOWED_HOSTS: web,${SECONDKEY_ALLOWED_HOSTS:-}
    # Apart from the URL, where it would have to be percent-encoded.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose one and put it in .env}
  volumes:
    - keys:/data:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  # Runs to its end before the others start. It alone can write to the keys, which it makes the first time.
  migrate:
    <<: *secondkey
    command: [secondkey, migrate]
    restart: "no"
    volumes:
      - keys:/data
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *secondkey
    command: [secondkey, serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
    ports:
      - 127.0.0.1:${WEB_PORT:-8000}:8000
    stop_grace_period: 30s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib import request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8000/readyz")
      interval: 10s
      timeout: 8s
      start_period: 30s

  worker:
    <<: *secondkey
    command: [celery, -A, secondkey, worker, --concurrency, "2"]
    stop_grace_period: 30s
    # A recent pass of the sweeps shows that beat, Redis and a worker all did their part.
    healthcheck: &sweeping
      test: [CMD, python, -m, secondkey.cli.probe]
      interval: 30s
      timeout: 20s
      start_period: 60s

  beat:
    <<: *secondkey
    command: [celery, -A, secondkey, beat]
    healthcheck: *sweeping

  # Optional: see docs/guides/mcp.md. It gets neither .env nor the server's keys, as it runs other people's MCP servers.
  gateway:
    <<: *secondkey
    profiles: [gateway]
    command: [secondkey-client, gateway, /etc/secondkey/gateway.yaml, --host, 0.0.0.0, --port, "8100"]
    env_file:
      - {path: gateway.env, required: false}
    environment:
      SECONDKEY_URL: http://web:8000
      XDG_STATE_HOME: /data
    volumes:
      - gateway:/data
      - type: bind
        source: ./gateway.yaml
        target: /etc/secondkey/gateway.yaml
        read_only: true
        bind: {create_host_path: false}
    ports:
      - 127.0.0.1:${GATEWAY_PORT:-8100}:8100
    depends_on:
      web: {condition: service_healthy}
    stop_grace_period: 30s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib import request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8100/healthz")
      interval: 10s
      timeout: 8s
      start_period: 30s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: secondkey
      POSTGRES_DB: secondkey
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the image's first start runs a temporary server that listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, secondkey]
      interval: 5s
      timeout: 5s
      retries: 12

  # It carries only hints, so it keeps nothing.
  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 5s
      retries: 12

volumes:
  database:
  gateway:
  keys:
