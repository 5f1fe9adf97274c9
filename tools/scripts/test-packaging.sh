#!/usr/bin/env bash
# Runs a real model outside the checkout: from the installed .deb, which it removes again, and from
# a project that fetches the repository's last commit. It needs Debian, and root or sudo. The
# package's system user, calrt, stays.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

case ${1:-} in
  '') ;;
  -h | --help) echo "Usage: tools/scripts/test-packaging.sh" && exit ;;
  *) echo "Usage: tools/scripts/test-packaging.sh" >&2 && exit 2 ;;
esac

checkout=$PWD
question='What is the capital of France?'
root=()
((EUID == 0)) || root=(sudo)

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}' calrt 2>/dev/null) == installed ]]; }

# Runs a command, and fails unless it succeeds and prints the given text.
expect() {
  local wanted=$1 output
  shift
  output=$("$@")
  [[ $output == *"$wanted"* ]] || { echo "FAILED: $* printed: $output" >&2 && return 1; }
  echo "ok: $*"
}

remove_deb() { ! is_installed || "${root[@]}" dpkg --purge calrt >/dev/null; }

# Starts the command of a unit as its user, with no sandbox, and waits for its first line.
start_unit() {
  local command
  read -ra command < <(sed -n 's/^ExecStart=//p' "/usr/lib/systemd/system/$1.service")
  "${root[@]}" timeout --foreground 120 setpriv --reuid calrt --regid calrt --init-groups \
    "${command[@]}" >"$1.out" &
  until [[ -s $1.out ]]; do
    [[ -e /proc/$! ]] || { echo "FAILED: $1 did not start" >&2 && return 1; }
    sleep 0.1
  done
}

try_services() {
  local unit findings device server
  for unit in calrt-serve calrt-device; do
    if ! findings=$(systemd-analyze verify "$unit.service" 2>&1) || [[ $findings == *calrt* ]]; then
      echo "FAILED: systemd-analyze verify $unit.service: $findings" >&2 && return 1
    fi
    expect disabled sh -c "systemctl is-enabled $unit.service || true"
  done
  expect /etc/calrt/serve.conf dpkg-query -W -f="\${Conffiles}" calrt
  expect /etc/calrt/device.conf dpkg-query -W -f="\${Conffiles}" calrt

  "${root[@]}" sed -i -e "s|^package = .*|package = $work/package|" -e 's/^#device/device/' \
    -e 's/^#port.*/port = 0/' -e 's/^#api-key.*/api-key = sesame/' /etc/calrt/serve.conf
  "${root[@]}" dpkg --install "$work"/deb/calrt_*.deb >/dev/null # An upgrade keeps those changes.
  expect 'root calrt 640' stat -c '%U %G %a' /etc/calrt/serve.conf
  chmod -R a+rX package
  "${root[@]}" install -d -o calrt -g calrt /run/calrt
  start_unit calrt-device
  device=$!
  start_unit calrt-serve
  server=$!
  expect Paris curl -sS -H 'Authorization: Bearer sesame' \
    "$(sed 's/.* at //' calrt-serve.out)/v1/chat/completions" \
    -d "{\"messages\": [{\"role\": \"user\", \"content\": \"$question\"}], \"max_tokens\": 20}"
  for unit in "$server" "$device"; do
    "${root[@]}" kill "$unit"
    wait "$unit"
  done
  "${root[@]}" rmdir /run/calrt
}

try_deb() {
  say "From the .deb"
  local flags
  cpack --config "$checkout/build/CPackConfig.cmake" -B "$work/deb" >/dev/null
  dpkg-deb --field deb/calrt_*.deb Depends Recommends
  expect ./usr/share/doc/calrt/copyright dpkg-deb --contents deb/calrt_*.deb
  "${root[@]}" apt-get install -y -qq --no-remove "$work"/deb/calrt_*.deb >/dev/null

  /usr/bin/calrt-pack "$model" package >/dev/null
  expect Paris /usr/bin/calrt-run package --prompt "$question"
  try_services
  read -ra flags < <(pkg-config --cflags --libs calrt)
  cc "$checkout/examples/chat.c" "${flags[@]}" -o chat
  expect Paris ./chat package reference "$question"
  cp -r "$checkout/examples" examples
  cmake -G Ninja -S examples -B examples/build >/dev/null
  cmake --build examples/build --target embed >/dev/null
  expect Paris examples/build/embed package reference "$question"
  find /usr/include/calrt -name '*.h' -print0 |
    xargs -0 -n 1 -P "$(nproc)" c++ -std=c++20 -fsyntax-only -x c++ /dev/null -include
  echo "ok: each header compiles alone"
  remove_deb
}

# Configures the fetching project with the given options, and builds it.
build_consumer() {
  cmake -G Ninja -S consumer -B consumer/build --log-level=WARNING --no-warn-unused-cli \
    -DREPOSITORY="file://$checkout" -DCOMMIT="$(git -C "$checkout" rev-parse HEAD)" \
    -DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON "$@" >/dev/null
  cmake --build consumer/build --parallel "$(nproc)" >consumer/log || {
    cat consumer/log >&2
    return 1
  }
}

try_fetching() {
  say "From FetchContent, with no libusb, PCRE2, CLI11 or HTTP library to be found"
  local module
  mkdir consumer modules
  cp "$checkout/tests/packaging/fetching-project.cmake" consumer/CMakeLists.txt
  for module in libhwy libutf8proc libxxhash; do
    cp "$(pkg-config --variable=pcfiledir "$module")/$module.pc" modules
  done
  PKG_CONFIG_LIBDIR=$work/modules build_consumer -DCALRT_BUILD_LLM=OFF
  expect '32 elements' consumer/build/run_graph consumer/build/_deps/calrt-src/testdata/two-inputs

  say "From FetchContent, with the engine and the C library"
  build_consumer -DCALRT_BUILD_LLM=ON
  expect Paris consumer/build/embed package reference "$question"
  expect Paris consumer/build/chat package reference "$question"
}

if is_installed || [[ -e /etc/calrt ]]; then
  echo "This would replace the calrt package and /etc/calrt. Keep what you need, and purge it." >&2
  exit 1
fi
install_package_lists build
install_packages dpkg-dev file git systemd
model=$(tools/scripts/fetch-model.sh)
model=$(realpath "$model")
tools/scripts/build-xgrammar.sh
build_preset release --target calrt_installables

work=$(mktemp -d)
trap 'remove_deb; rm -rf "$work"' EXIT
chmod 755 "$work" # apt reads the .deb as a user of its own.
cd "$work"
try_deb
try_fetching
