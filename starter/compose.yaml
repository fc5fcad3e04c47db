# docker compose up --build, then open http://localhost:8080
x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on: [redis]

services:
  redis:
    image: redis:7.4-alpine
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

  sim:
    <<: *service
    command: [sim]
    depends_on: [redis, postgres]
    deploy:
      replicas: 2
    environment:
      REDIS_URL: redis://redis:6379
      DATABASE_URL: postgres://sightline:${POSTGRES_PASSWORD:-sightline}@postgres:5432/sightline

  gateway:
    <<: *service
    command: [gateway, --static, dist]
    ports:
      - 127.0.0.1:8080:8080
      # For WebTransport, add this, and WEBTRANSPORT_PORT: "4433" below.
      # - 127.0.0.1:4433:4433/udp
    environment:
      REDIS_URL: redis://redis:6379
      HOST: 0.0.0.0
      # Once the game has accounts, set JWT_SECRET, or JWKS_URL and JWT_AUDIENCE, in its place.
      ALLOW_ANONYMOUS: "true"

volumes:
  redis:
  postgres:
