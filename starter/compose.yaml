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

  sim:
    <<: *service
    command: [sim]
    deploy:
      replicas: 2
    environment:
      REDIS_URL: redis://redis:6379

  gateway:
    <<: *service
    command: [gateway, --static, dist]
    ports:
      - 127.0.0.1:8080:8080
    environment:
      REDIS_URL: redis://redis:6379
      HOST: 0.0.0.0
      # Once the game has accounts, set JWT_SECRET, or JWKS_URL and JWT_AUDIENCE, in its place.
      ALLOW_ANONYMOUS: "true"

volumes:
  redis:
