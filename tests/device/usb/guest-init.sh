#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that tools/scripts/test-usb-gadget.sh boots.
/bin/busybox --install -s /bin
gadget=/sys/kernel/config/usb_gadget/calrt
vocabulary=1000

failed() {
  echo "FAILED: $1"
  cat /tmp/*.log
  reboot -f
}

check() {
  local what="$1"
  shift
  "$@" >/tmp/check.log 2>&1 || failed "$what"
  echo "ok: $what"
}

# The fake device's formula: the $1 tokens that follow 5, 6 and 7.
formula() {
  local hash=2166136261 position=0 token=5 tokens=
  while [ $position -lt $(($1 + 2)) ]; do
    hash=$(((((hash ^ token) * 16777619 & 0xFFFFFFFF) ^ position) * 16777619 & 0xFFFFFFFF))
    position=$((position + 1))
    token=$((position + 5))
    [ $position -lt 3 ] || { token=$(((hash >> 8) % vocabulary)) && tokens=$tokens,$token; }
  done
  echo "${tokens#,}"
}

# $1 tokens are the formula's, and bytes_deployed matches the pattern $2.
generates() {
  calrt-run /package --device usb:wait=30 --tokens 5,6,7 --max-new-tokens "$1" --json |
    tr -d ' \n' | tee /tmp/run.log | grep -F "\"tokens\":[$(formula "$1")]" |
    grep -E "\"bytes_deployed\":$2"
}

serve() {
  : >/tmp/server.log
  calrt-device serve --device "$1" --usb-gadget /ffs --verbose >>/tmp/server.log 2>&1 &
  server=$!
  until grep -q serving /tmp/server.log; do
    kill -0 "$server" || failed "the server starts"
    sleep 0.1
  done
  ls /sys/class/udc >$gadget/UDC
}

stops_cleanly() { kill "$server" && wait "$server"; }

# Starts a run of $1 tokens, and returns when it has printed the first of them.
start_run() {
  : >/tmp/tokens.log
  calrt-run /package --device usb:wait=30 --tokens 5,6,7 --max-new-tokens "$1" \
    >>/tmp/tokens.log 2>/tmp/client.log &
  client=$!
  until grep -q , /tmp/tokens.log; do
    kill -0 "$client" || failed "the client starts"
    sleep 0.1
  done
}

recovers() {
  wait "$client" && grep warning /tmp/client.log && grep -Fx "$(formula "$1")" /tmp/tokens.log
}

is_refused() {
  local message="$1"
  shift
  "$@" 2>&1 | grep "$message"
}

run_checks() {
  serve fake
  check "the formula's tokens" generates 8 '[1-9]'
  check "a second run deploys nothing" generates 8 0
  check "the conformance suite" calrt-device check usb:serial=guest
  check "a second server is refused" is_refused 'another server' \
    calrt-device serve --device fake --usb-gadget /ffs
  check "the server stops cleanly" stops_cleanly

  serve fake:job_ms=250
  start_run 200
  check "a second client is told busy" is_refused busy calrt-run /package --device usb --tokens 1
  kill -9 "$client" && wait "$client"
  check "a killed client leaves its weights and no KV" generates 4 0

  start_run 40
  kill -9 "$server" && wait "$server"
  serve fake
  check "a run outlives the server's death" recovers 40
  check "the server stops cleanly again" stops_cleanly
}

mount -t proc none /proc && mount -t sysfs none /sys && mount -t devtmpfs none /dev
while read -r module; do
  insmod "/modules/$module.ko" || failed "loading $module"
done </modules/order
mount -t configfs none /sys/kernel/config

# As in docs/link.md. The ids are never seen outside this guest.
mkdir -p $gadget/strings/0x409 $gadget/configs/c.1 $gadget/functions/ffs.calrt /ffs
echo 0x1234 >$gadget/idVendor
echo 0xabcd >$gadget/idProduct
echo guest >$gadget/strings/0x409/serialnumber
ln -s $gadget/functions/ffs.calrt $gadget/configs/c.1/
mount -t functionfs calrt /ffs

for speed in is_high_speed=0 is_high_speed=1 is_super_speed=1; do
  rmmod dummy_hcd
  insmod /modules/dummy_hcd.ko $speed || failed "loading dummy_hcd"
  echo "ok: dummy_hcd with $speed"
  run_checks
done
echo "ok: every check"
reboot -f
