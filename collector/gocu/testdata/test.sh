#!/usr/bin/env bash
# Runs gocu's tests against a stand-in for the driver, which must be there before cu's init runs.
# Needs the headers and stubs of CUDA 12; see docs/go.md.
set -euo pipefail
cd "$(dirname "$0")"
driver="$(mktemp -d)"
trap 'rm -r "$driver"' EXIT
cc -O2 -shared -fPIC -o "$driver/libcuda.so.1" libcuda.c
go test -race -tags gocu -exec "env LD_LIBRARY_PATH=$driver" .. "$@"
