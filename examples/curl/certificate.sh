#!/usr/bin/env bash
# Keeps NAME.key and NAME.crt in the current directory in sync with a spec, using curl and jq.
# The server generates the key.
#
#   export STEADYCERT_URL=… STEADYCERT_TOKEN=…
#   certificate.sh web '{"sans": ["web.internal"]}' [--dry-run]
set -euo pipefail
umask 077

case $#:${3-} in
    2:) dry_run=false ;;
    3:--dry-run) dry_run=true ;;
    *) echo "usage: $0 NAME SPEC [--dry-run]" >&2 && exit 2 ;;
esac
name=$1 spec=$2

# send_request PATH_SUFFIX [CURL_ARG…]
# The token is passed through a pipe, because other users can read a process's arguments.
send_request() {
    curl --silent --show-error --fail-with-body ${STEADYCERT_CA_FILE:+--cacert "$STEADYCERT_CA_FILE"} \
        --header @<(echo "Authorization: Bearer $STEADYCERT_TOKEN") \
        "$STEADYCERT_URL/v1/x509/certificates/$name$1" "${@:2}"
}

response=$(send_request "?dry_run=$dry_run" --request PUT --data "{\"spec\": $spec}") ||
    { echo "$response" >&2 && exit 1; }
action=$(jq -r .action <<<"$response")
fullchain=$(jq -r '.status.certificate + .status.chain' <<<"$response")
echo "certificate: $action"

# Compare file contents, because the server or another caller may have renewed the certificate since the last run.
if [[ $action != created && $action != reissued && -s $name.key ]] && cmp -s "$name.crt" <<<"$fullchain"; then
    echo "files: unchanged"
    exit
fi
if ! $dry_run; then
    # With `generation`, a renewal since the PUT returns 409 instead of the key of a different certificate.
    send_request "/key.pem?generation=$(jq .status.generation <<<"$response")" --output "$name.key.new"
    echo "$fullchain" >"$name.crt.new"
    # Rename the certificate last, so that the next run recovers from a crash between the two renames.
    mv "$name.key.new" "$name.key"
    mv "$name.crt.new" "$name.crt"
fi
echo "files: changed"
