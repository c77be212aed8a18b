#!/bin/sh
# Runs an example's program, and keeps it: rustdoc deletes it, and its counts mean nothing without.
cp "$1" "${0%/*}/examples/$$"
exec "$@"
