#!/bin/sh
# Writes the part of nginx's configuration that depends on where it runs, then becomes the command that it was given.
set -euf

{
  # Docker and Podman each have a name server of their own. An IPv6 address needs brackets.
  servers=$(awk '$1 == "nameserver" { printf($2 ~ /:.*:/ ? " [%s]" : " %s", $2) }' /etc/resolv.conf)
  echo "resolver$servers valid=1s ipv6=off;"
  for proxy in $(echo "${FRONT_PROXIES:-}" | tr ',;' '  '); do
    echo "set_real_ip_from $proxy;"
  done
} >/tmp/nginx_network.conf

# A player takes two files, and a container may start with a limit of 1,024.
ulimit -n "$(ulimit -H -n)"
exec "$@"
