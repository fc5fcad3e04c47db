# docker compose up --build                  then open http://localhost:8080
# docker compose run --rm loadtest           plays 100 clients against it

x-build: &build
  context: .
  target: service
  args:
    GAME: ${GAME:-examples/arena}

x-service: &service
  build: *build
  restart: unless-stopped
  # A sim tries for 8 s to hand its worlds over.
  stop_grace_period: 15s
  cap_drop: [ALL]
  depends_on:
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, deno, eval, "Deno.exit((await fetch('http://127.0.0.1:9090/readyz')).ok ? 0 : 1)"]
    interval: 5s
    start_period: 20s

x-environment: &environment
  REDIS_URL: redis://redis:6379
  HOST: 0.0.0.0
  ADMIN_PORT: "9090"
  # The arena has no accounts. For a game that has, set JWT_SECRET, or JWKS_URL and JWT_AUDIENCE,
  # and ALLOW_ANONYMOUS to false.
  JWT_SECRET: ${JWT_SECRET:-}
  JWKS_URL: ${JWKS_URL:-}
  JWT_ISSUER: ${JWT_ISSUER:-}
  JWT_AUDIENCE: ${JWT_AUDIENCE:-}

x-sim: &sim
  <<: *service
  command: [sim, "${GAME:-examples/arena}"]
  # So that both outlast the sims, whose last act is to save.
  depends_on:
    redis:
      condition: service_healthy
    postgres:
      condition: service_healthy
  networks:
    default:
      # nginx finds the game's routes under this name.
      aliases: [sims]
  environment:
    <<: *environment
    ROUTES_PORT: "8081"
    DATABASE_URL: postgres://sightline:${POSTGRES_PASSWORD:-sightline}@postgres:5432/sightline

x-gateway: &gateway
  <<: *service
  command: [gateway, --no-page]
  networks:
    default:
      # nginx finds every gateway under this name.
      aliases: [gateways]
  environment:
    <<: *environment
    PORT: "8080"
    ALLOW_ANONYMOUS: ${ALLOW_ANONYMOUS:-true}
    ALLOWED_ORIGINS: ${ALLOWED_ORIGINS:-}
    # Only nginx can reach a gateway, from whichever of these Docker picks.
    TRUSTED_PROXIES: 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 127.0.0.1
    # Room for the load test, whose clients share one address.
    MAX_CONNECTIONS_PER_ADDRESS: ${MAX_CONNECTIONS_PER_ADDRESS:-128}

services:
  redis:
    image: redis:7.4-alpine
    # Snapshots and not a log, which would be mostly packets.
    # Packets are writes too, so by default a snapshot that fails, as on a full disk, would stop all play.
    command: [
      redis-server,
      --dir,
      /data,
      --save,
      "5 1",
      --stop-writes-on-bgsave-error,
      "no",
      --maxmemory-policy,
      noeviction,
    ]
    user: redis
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, -u, "redis://redis:6379", ping]
      interval: 2s

  # For a game that has saves: postgresStore(Deno.env.get("DATABASE_URL")!)
  postgres:
    image: postgres:17-alpine
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: sightline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sightline}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -q, -d, "postgres://sightline@postgres:5432"]
      interval: 2s

  sim-1: *sim
  sim-2: *sim
  gateway-1: *gateway
  gateway-2: *gateway

  nginx:
    build:
      <<: *build
      target: web
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      # The addresses or ranges of any load balancer or CDN in front. Without them all its players share one address.
      FRONT_PROXIES: ${FRONT_PROXIES:-}
    ports:
      - ${PUBLISH:-127.0.0.1:8080}:8080
    depends_on:
      gateway-1:
        condition: service_healthy
      gateway-2:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 5s

  loadtest:
    build: *build
    profiles: [loadtest]
    command: [
      loadtest,
      "${GAME:-examples/arena}",
      --url,
      "ws://nginx:8080",
      --clients,
      "${CLIENTS:-100}",
      --seconds,
      "${LOAD_SECONDS:-20}",
    ]
    depends_on:
      nginx:
        condition: service_healthy
      sim-1:
        condition: service_healthy

volumes:
  redis:
  postgres:
