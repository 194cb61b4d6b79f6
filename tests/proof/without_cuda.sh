#!/bin/sh
# Runs a command in a mount namespace of its own, in which the system's CUDA toolkits are empty folders.
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare $as_root --mount sh -c '
  for cuda in /usr/local/cuda-*/ /opt/cuda*/; do [ -d "$cuda" ] && mount -t tmpfs none "$cuda"; done
  exec "$@"' sh "$@"
