# `docker compose up` serves on http://127.0.0.1:8000; `up gateway` does so without waiting for the worker's torch.
# Settings go in a file named .env beside this one. docs/deployment.md has the rest.
name: grouptalk

x-grouptalk: &grouptalk
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    GROUPTALK_HOME: /data
    GROUPTALK_CACHE: /cache
    GROUPTALK_BROKER_URL: redis://redis:6379/0
    GROUPTALK_DATABASE_URL: postgresql://grouptalk@postgres:5432/grouptalk
    PGPASSFILE: /secrets/pgpass
    # Published on loopback, it answers to no other name, or a web page could rebind its own to it.
    GROUPTALK_ALLOWED_HOSTS: ${GROUPTALK_ALLOWED_HOSTS:-gateway${GROUPTALK_BIND:+,*}}
    # A name without a value is passed on from your shell, when it is set there.
    GROUPTALK_ADMIN_KEY:
    GROUPTALK_API_KEYS:
    GROUPTALK_DEFAULT_MODEL:
    GROUPTALK_TRUSTED_PROXIES:
    GROUPTALK_ROOT_PATH:
    GROUPTALK_CORS_ORIGINS:
    HF_ENDPOINT:
    HF_TOKEN:
    HF_HUB_OFFLINE:
    HF_HUB_DISABLE_XET:
    HF_HUB_DOWNLOAD_TIMEOUT:
    HF_HUB_ETAG_TIMEOUT:
    HTTP_PROXY:
    HTTPS_PROXY:
    NO_PROXY:
    http_proxy:
    https_proxy:
    no_proxy:
  volumes:
    - data:/data
    - cache:/cache
    - secrets:/secrets:ro
  networks: [default, backend]
  depends_on:
    redis:
      condition: service_healthy
    postgres:
      condition: service_healthy

x-gateway-image: &gateway-image
  context: .
  dockerfile: docker/Dockerfile
  target: gateway

services:
  # Gateways and workers migrate the database when they start, one at a time.
  gateway:
    <<: *grouptalk
    build: *gateway-image
    command: [grouptalk, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - ${GROUPTALK_BIND:-127.0.0.1}:${GROUPTALK_PORT:-8000}:8000
    stop_grace_period: 70s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client, sys;
          server = http.client.HTTPConnection("127.0.0.1:8000");
          server.request("GET", "/readyz");
          sys.exit(server.getresponse().status != 200)
      interval: 10s
      timeout: 10s
      start_period: 60m # the first start downloads the default model's weights

  worker:
    <<: *grouptalk
    build:
      <<: *gateway-image
      target: worker
    command: [grouptalk, worker]
    # Training takes what the gateway leaves of the CPU, and is the first to go when memory runs out.
    cpu_shares: 128
    oom_score_adj: 500
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -m, grouptalk_workers.health]
      interval: 30s
      timeout: 30s
      start_period: 60s

  redis:
    image: redis:7.2-alpine
    command: [redis-server, --appendonly, "yes"]
    restart: unless-stopped
    volumes:
      - redis:/data
    networks: [backend]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: grouptalk
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    networks: [backend]
    depends_on:
      secrets:
        condition: service_completed_successfully
    healthcheck:
      # Over TCP: while it sets itself up, the server already answers on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, grouptalk]
      interval: 5s
      start_period: 60s

  # Makes the database's password on the first start.
  secrets:
    build: *gateway-image
    command:
      - sh
      - -ec
      - |
        cd /secrets
        umask 077
        test -s password || python -c 'import secrets; print(secrets.token_hex(24))' > password
        test -s pgpass || sed 's/^/*:*:*:grouptalk:/' password > pgpass
    volumes:
      - secrets:/secrets
    network_mode: none

networks:
  backend:
    internal: true

volumes:
  data:
  cache:
  secrets:
  redis:
  postgres:
