# docker compose -f compose.yaml -f compose.webtransport.yaml up --build
#
# A player's datagrams must reach the gateway that has its WebSocket. So each has a UDP port of its own, past nginx.

services:
  gateway-1:
    environment:
      WEBTRANSPORT_PORT: "4433"
    ports:
      - ${PUBLISH_UDP:-127.0.0.1}:4433:4433/udp

  gateway-2:
    environment:
      WEBTRANSPORT_PORT: "4434"
    ports:
      - ${PUBLISH_UDP:-127.0.0.1}:4434:4434/udp
