#!/bin/sh
# What `make demo` runs. It works in a temporary folder, and needs no Paddle.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/rec" "$work/rec"
cd "$work"
unset OPLEDGER_LEDGER

# Shows a command, runs it, and stops unless it exits with the status given first.
run() {
    expected=$1 status=0
    shift
    printf '\n$ opledger %s\n' "$*"
    opledger "$@" || status=$?
    [ "$status" = "$expected" ] || { echo "exit status $status, not $expected" >&2; exit 1; }
}

run 0 history roi_align
run 0 last conv2d --at paddle@2.6.2
run 0 diff paddle@3.3.0 paddle@3.3.1

run 1 check rec --target paddle-onednn@3.3.1
run 0 migrate rec --target paddle-onednn@3.3.1 -o rec-3.3.1

run 1 check rec --target paddle@3.0.0
run 0 migrate rec --target paddle@3.0.0 -o rec-3.0
run 0 check rec-3.0 --target paddle@3.0.0

run 1 check rec --target openvino@2026.5
run 0 migrate rec --target openvino@2026.5 -o rec-openvino
run 0 check rec-openvino --target openvino@2026.5

run 0 init
run 0 add resize --note "Choose the corner alignment." --new-attr align_corners=true
run 0 log
run 0 verify
