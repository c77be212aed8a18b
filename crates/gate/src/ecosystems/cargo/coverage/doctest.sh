#!/bin/sh
# Runs a doctest's program and keeps a copy. Rustdoc deletes the program, but its coverage mapping
# is needed to read the counters.
cp "$1" "${0%/*}/examples/$$"
exec "$@"
