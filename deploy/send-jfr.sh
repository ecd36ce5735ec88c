#!/bin/sh
# usage: send-jfr.sh PID NAME [URL] [SECONDS]
#
# Every SECONDS (60), sends Basalt the runtime events that are new in the JVM's recording called "basalt".
# NAME is the service and its labels, such as 'checkout{pod=a1}'. Run it as the JVM's user. It ends with the JVM.
set -eu
pid=$1 name=$2 url=${3:-http://127.0.0.1:4040} seconds=${4:-60}

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
trap 'exit 0' INT TERM

since=1970-01-01T00:00:00Z
while sleep "$seconds" && kill -0 "$pid" 2>/dev/null; do
    rm -f "$folder/new.jfr"
    # A dump ends the current chunk, and holds the chunks that ended after `begin`. So each is sent once.
    jcmd "$pid" JFR.dump name=basalt begin="$since" filename="$folder/new.jfr" >"$folder/log" 2>&1 || true
    dumped=$(date -u +%Y-%m-%dT%H:%M:%S.%NZ)
    if [ ! -s "$folder/new.jfr" ]; then
        cat "$folder/log" >&2
    elif curl --silent --show-error --fail-with-body --retry 3 --data-binary "@$folder/new.jfr" \
        --url-query format=jfr --url-query only=runtime --url-query "name=$name" "$url/ingest"; then
        since=$dumped
    fi
done
