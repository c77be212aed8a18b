# Cargo builds every dependency again when its home moves. So a build that needs no download uses
# the user's own home, which it can only read.
case $1 in
b | build | c | check | clippy | t | test | nextest | r | run | bench | doc | metadata)
    host=$(rustc -vV 2>/dev/null | sed -n 's/^host: //p')
    if CARGO_HOME=$users "$real" fetch --offline --target "$host" </dev/null >/dev/null 2>&1; then
        export CARGO_HOME="$users"
    fi
    ;;
esac
exec "$real" "$@"
