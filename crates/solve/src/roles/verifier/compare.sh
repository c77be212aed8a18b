#!/bin/sh
# Asks Proofmark to run each script on the old and the new code, and prints its answer. The request
# is a folder with the scripts, since the sandbox shares nothing else with Proofmark.
set -eu
[ $# -gt 0 ] || { echo "usage: sh compare SCRIPT..." >&2; exit 2; }
requests=$(dirname "$0")/.compare
mkdir -p "$requests"
request=$(mktemp -d "$requests/XXXXXX")
number=0
for script; do
    number=$((number + 1))
    cat <"$script" >"$request/$number"
    basename "$script" >>"$request/names"
done
: >"$request/ready"
until [ -e "$request/answered" ]; do sleep 0.1; done
cat "$request/answer"
rm -r "$request"
