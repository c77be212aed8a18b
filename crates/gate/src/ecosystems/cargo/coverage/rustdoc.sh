#!/bin/sh
# Cargo calls this in place of rustdoc. A generic function is counted only in the crate that
# instantiates it, so the examples have to be instrumented too.
case " $* " in *" --test-runtool"*) exec rustdoc "$@" ;; esac
exec rustdoc "$@" -C instrument-coverage -C strip=debuginfo --test-runtool "${0%/*}/doctest"
