#!/usr/bin/env bash
# Installs the working tree from a git clone in both ways, deletes the clone, and has each binary do its job.
# Given a Python with pip, setuptools and wheel, it checks the wheel too.
set -euo pipefail
cd "$(dirname "$0")/.."
unset "${!GPUDYNO_@}"
work=$(mktemp -d) hub= python=${1:-}
trap '[ -z "$hub" ] || kill "$hub"; rm -rf "$work"' EXIT
trap 'echo "check-install.sh: line $LINENO failed" >&2' ERR

git init --quiet --bare "$work/origin"
origin() { git --git-dir "$work/origin" --work-tree . -c user.name=check -c user.email=check@example.invalid "$@"; }
origin add --all
origin commit --quiet --no-gpg-sign --message check
origin tag v0.0.1
git clone --quiet "file://$work/origin" "$work/clone"
cp internal/recordings/input_stall.json.gz "$work/trace.json.gz"

# The compiler's warnings are NVIDIA's. Without -trimpath, the build cache has the dependencies.
(cd "$work/clone" && GOBIN=$work/installed go install -buildvcs=true ./cmd/gpudyno && make ${python:+wheel PYTHON="$python"} dist RELEASE_FLAGS=) >"$work/log" 2>&1 ||
  { cat "$work/log" >&2 && exit 1; }
(cd "$work/clone/dist" && sha256sum --quiet --check ./*.sha256 && tar -xzf ./*.tar.gz -C "$work")
[ -z "$python" ] || { "$python" -m venv "$work/venv" && "$work/venv/bin/pip" install --quiet --no-index "$work"/clone/dist/gpudyno-0.0.1-*.whl; }
cd "$work"
rm -rf clone origin
unpacked=$(echo "$work"/gpudyno-v0.0.1-*)

# check FOLDER PATH TRACER runs the binary in FOLDER with that PATH alone, and expects its tracer under TRACER.
check() {
  local home url=''
  home=$(mktemp -d -p "$work")
  local gpudyno=(env -i HOME="$home" PATH="$2" "$1/gpudyno")
  expect() { { "${gpudyno[@]}" "${@:2}" >out 2>err && grep -q -- "$1" out; } || { echo "gpudyno ${*:2}: no $1" && cat out err && exit 1; } >&2; }

  expect '^gpudyno v0.0.1,' version
  expect input_stall demo
  expect "^ok  *tracer  *$3.*/libgpudyno-trace-.*\.so" doctor
  expect input_stall analyze trace.json.gz

  "${gpudyno[@]}" serve --data "$home/hub" --listen 127.0.0.1:0 2>"$home/log" &
  hub=$!
  until url=$(grep -so 'http://127.0.0.1:[0-9]*' "$home/log"); do
    kill -0 "$hub" || { hub= && cat "$home/log" >&2 && exit 1; }
    sleep 0.1
  done
  expect '"status": "stored"' import --hub "$url" --run installed --format json trace.json.gz
  expect input_stall analyze --hub "$url" --run installed
  kill "$hub"
  wait "$hub"
  hub=
}
check "$unpacked" /nowhere "$unpacked"
check "$work/installed" "$PATH" "$work/tmp"

if [ -n "$python" ]; then
  check "$work/venv/bin" /nowhere "$work/venv"
  env -i HOME="$work/venv/home" PATH=/nowhere venv/bin/python -c '
import gpudyno
assert gpudyno.tune(lambda c: abs(c["x"] - 3), {"x": range(9)}, kernel="k").best == gpudyno.best("k") == {"x": 3}
assert gpudyno.analyze("trace.json.gz")["findings"][0]["rule"] == "input_stall"'
  echo "The wheel works."
fi

if command -v systemd-analyze >/dev/null; then
  sed -i "s|/usr/local/bin|$unpacked|" "$unpacked"/deploy/systemd/*.service
  # It only warns of a key that it does not know.
  warnings=$(systemd-analyze verify "$unpacked"/deploy/systemd/*.service 2>&1 | grep gpudyno || true)
  [ -z "$warnings" ] || { echo "$warnings" >&2 && exit 1; }
fi
echo "The tarball and go install both work."
