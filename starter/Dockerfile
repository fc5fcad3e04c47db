FROM denoland/deno:2.9.6
WORKDIR /app
COPY --chown=deno . .
RUN chown deno .
USER deno
RUN deno cache SIGHTLINE_MAIN SIGHTLINE_POSTGRES server.ts && deno task build
# tini is the base image's init. Without one Deno would be process 1, which reaps no orphan and ignores most signals.
ENTRYPOINT ["/tini", "--", "deno", "run", "--no-prompt", "-P=service", "SIGHTLINE_MAIN"]
