#!/bin/sh
# Compiles the function in this folder, or the one in $FUNCTION, together with server.go, whose text is $1.
# With $2 it writes the program there; without, it runs it.
set -eu

# The pod's user need not be one that the image knows, and Go keeps its cache in the home folder.
[ -w "${HOME:-}" ] || export HOME="${TMPDIR:-/tmp}"
work=$(mktemp -d "$HOME/function-XXXXXX")
if [ -n "${FUNCBOARD_PASTED:-}" ]; then
  # On the first line, so that the compiler's line numbers are the editor's.
  printf 'package main;%s\n' "$FUNCTION" >"$work/function.go"
else
  cp -R ./. "$work"
  rm -f "$work"/*_test.go
fi
cd "$work"

# A function that is already a whole program is built as it is.
if ! grep -qE '^func main\(' ./*.go; then
  handler=
  for name in "${HANDLER:-Handle}" Handle Handler handle handler process; do
    if grep -qF "func $name(" ./*.go; then
      handler=$name
      break
    fi
  done
  if [ -z "$handler" ]; then
    echo "error: there is no func process or func Handle(w http.ResponseWriter, r *http.Request)" >&2
    exit 1
  fi
  for file in ./*.go; do
    sed -E 's/^package [[:alnum:]_]+/package main/' "$file" >renamed && mv renamed "$file"
  done
  printf '%s' "$1" >funcboard_server.go
  printf 'package main\nfunc init() { funcboardHandler = %s }\n' "$handler" >funcboard_handler.go
fi

[ -f go.mod ] || go mod init function 2>/dev/null
[ -d vendor ] || export GOFLAGS=-mod=mod
program=${2:-$work/function}
if ! CGO_ENABLED=0 go build -trimpath -buildvcs=false -o "$program" . 2>errors; then
  cat errors >&2
  # The diagnosis quotes the last line that names an error.
  sed -nE 's|^(\./)?([^ :]+\.go):([0-9]+):([0-9]+:)? (.*)|error: \5 (\2, line \3)|p' errors | head -n 1 >&2
  exit 1
fi
[ -n "${2:-}" ] || exec "$program"
