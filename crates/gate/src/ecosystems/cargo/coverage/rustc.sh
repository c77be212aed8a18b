#!/bin/sh
# Wraps rustc to turn on coverage. Cargo calls this only for the workspace's own crates.
here=${0%/*} name= out= extra= target= previous=
for word; do
    case $previous in
        --crate-name) name=$word ;;
        --out-dir) out=$word ;;
        --target) target=$word ;;
        # A proc macro runs inside the compiler and not in a test, so it is not instrumented.
        --crate-type) [ "$word" != proc-macro ] || exec "$@" ;;
    esac
    case $word in extra-filename=*) extra=${word#*=} ;; esac
    previous=$word
done
case $name in '' | ___ | build_script_*) exec "$@" ;; esac

object=$here/destination-${target##*/}.o
if [ ! -f "$object" ]; then
    mkdir -p "$here/$$"
    "$1" --crate-type lib --emit obj -O ${target:+--target "$target"} -o "$here/$$/new.o" "$here/destination.rs" || exit
    mv "$here/$$/new.o" "$object"
fi
printf '%s\t%s\n' "$PWD" "$out/$name$extra" >>"$here/crates"
exec "$@" -C instrument-coverage -C "link-arg=$object"
