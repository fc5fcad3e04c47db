FROM denoland/deno:2.9.6
WORKDIR /app
COPY --chown=deno . .
RUN chown deno .
USER deno
RUN deno cache SIGHTLINE_MAIN server.ts && deno task build
ENTRYPOINT ["deno", "run", "--no-prompt", "-P=service", "SIGHTLINE_MAIN"]
