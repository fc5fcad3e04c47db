# Two images from one file: `service` runs a sim, a gateway or a load test, and `web` is nginx with the game's page.
ARG GAME=examples/arena

FROM denoland/deno:2.9.6 AS service
WORKDIR /app
COPY deno.json deno.lock package.json ./
COPY base base
COPY proto proto
COPY shared shared
COPY physics physics
COPY sim sim
COPY stores stores
COPY gateway gateway
COPY client client
COPY testing testing
COPY cli cli
COPY examples examples
ARG GAME
USER deno
RUN deno cache --frozen cli/main.ts cli/load/worker.ts cli/watchdog/worker.ts stores/postgres_worker.ts $GAME/server.ts
# tini is the base image's init. Without one Deno would be process 1, which reaps no orphan and ignores most signals.
ENTRYPOINT ["/tini", "--", "deno", "run", "--no-prompt", "--cached-only", "-P=service", "cli/main.ts"]

FROM service AS page
ARG GAME
RUN deno task build $GAME --out /tmp/page

FROM nginx:1.28-alpine AS web
COPY deploy/nginx.conf /etc/nginx/nginx.conf
COPY deploy/start_nginx.sh /etc/nginx/start_nginx.sh
COPY --from=page /tmp/page /srv/page
USER nginx
ENTRYPOINT ["sh", "/etc/nginx/start_nginx.sh", "nginx", "-e", "stderr", "-g", "daemon off;"]
CMD []
