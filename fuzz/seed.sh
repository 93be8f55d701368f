#!/bin/sh
# Fills corpus/ from the fixtures. A form feed separates the files of one input.
set -eu
cd "$(dirname "$0")"
mkdir -p corpus/preprocessor corpus/rust_macros corpus/audit
for case in ../fixtures/cases/*/bad; do
    name=$(basename "$(dirname "$case")")
    all() { find "$case" -type f "$@" -exec cat {} +; }
    { all -name '*.cu'; printf '\f'; all -name '*.h' ; printf '\f'; all -name '*.cuh'; } >"corpus/preprocessor/$name"
    all -name '*.rs' >"corpus/rust_macros/$name"
    {
        all \( -name '*.cu' -o -name '*.cuh' -o -name '*.h' \)
        printf '\f'
        all -name '*.rs' ! -name build.rs
        printf '\f'
        all -name build.rs
    } >"corpus/audit/$name"
done
