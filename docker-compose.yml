# Production mode on one host. docs/how-to/deploy.md explains each setting.
name: agentops

x-agentops: &agentops
  build:
    context: .
    additional_contexts:
      graphs: ${GRAPHS_DIR:-./docker} # Without GRAPHS_DIR nothing is copied, but it must be a folder.
    args:
      AGENTOPS_GRAPHS: &graphs ${GRAPH_PROJECTS:-${GRAPHS_DIR:+/graphs/langgraph.json}}
      GRAPH_PACKAGES: ${GRAPH_PACKAGES:-}
  init: true
  # So that any variable there, such as one that `apply` names with `env:`, reaches the console.
  env_file: [{path: .env, required: false}]
  environment:
    DATABASE_URL: postgresql://agentops@postgres:5432/agentops
    # Apart from the URL, so that any character may be in it.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env; see docs/how-to/deploy.md}
    REDIS_URL: redis://redis:6379/0
    AGENTOPS_REDIS_PASSWORD: *password
    POSTGRES_PASSWORD: "" # Or else it would come from .env, as a variable that graphs may read.
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in .env; see docs/how-to/deploy.md}
    AGENTOPS_DRAIN_SECONDS: "60" # Keep this below the workers' stop_grace_period.
    AGENTOPS_GRAPHS: *graphs
    AGENTOPS_RUNNER_PREFIX: sudo -n -u runner -- setpriv --no-new-privs --
    # These are taken from the shell too, if they are set.
    AGENTOPS_URL:
    AGENTOPS_LEASE_SECONDS:
    AGENTOPS_LOG_FORMAT:
    AGENTOPS_LOG_LEVEL:
    AGENTOPS_OIDC_CLIENT_ID:
    AGENTOPS_OIDC_CLIENT_SECRET:
    AGENTOPS_OIDC_GROUPS_CLAIM:
    AGENTOPS_OIDC_ISSUER:
    AGENTOPS_OIDC_NAME:
    AGENTOPS_OIDC_ROLES:
    AGENTOPS_OIDC_SCOPES:
    AGENTOPS_TRACE_CONTENT:
    FORWARDED_ALLOW_IPS:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    OPENAI_MODEL:
    OTEL_EXPORTER_OTLP_ENDPOINT:
    OTEL_EXPORTER_OTLP_HEADERS:
  volumes:
    # Only for the projects' .env files, which are not in the image. Runners cannot enter this home.
    - ${GRAPHS_DIR:-no-graphs}:/home/agentops/graphs:ro

x-after-migrate: &after-migrate
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  postgres:
    image: pgvector/pgvector:pg15
    restart: unless-stopped
    environment:
      POSTGRES_USER: agentops
      POSTGRES_PASSWORD: *password
    command: [postgres, -c, max_connections=300]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets up a new database, only its socket answers.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agentops]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only wake-ups, so it keeps nothing on disk. Runners share the network, so it needs a password.
    command: [redis-server, --save, "", --requirepass, *password]
    environment:
      REDISCLI_AUTH: *password
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 12

  migrate:
    <<: *agentops
    command: [agentops, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: [*agentops, *after-migrate]
    command: [agentops, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${WEB_BIND:-127.0.0.1}:${WEB_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: [*agentops, *after-migrate]
    command: [agentops, worker]
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 90s
    healthcheck:
      test: [CMD, agentops, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

volumes:
  postgres:
  no-graphs:
