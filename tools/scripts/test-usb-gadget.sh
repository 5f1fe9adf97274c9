#!/usr/bin/env bash
# Runs the USB gadget and the usb device against each other through a real Linux kernel: a QEMU
# guest whose dummy_hcd makes it both ends of the cable. It needs Debian on x86-64, but not KVM.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

usage() {
  cat <<'END'
Usage: tools/scripts/test-usb-gadget.sh [FOLDER]
  FOLDER  holds calrt-device and calrt-run; by default they are built into build/bin
END
}

work=build/usb-gadget
guest=$work/guest
modules=(usb-common usbcore udc-core configfs libcomposite usb_f_fs dummy_hcd)

# The kernel is unpacked, not installed: this machine's own stays as it is.
fetch_kernel() {
  [[ -d $work/kernel ]] && return
  local package
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }') || true
  [[ $package ]] || { echo "apt knows no linux-image-amd64; run apt-get update." >&2 && exit 1; }
  say "Fetching $package"
  rm -rf "$work/download" && mkdir -p "$work/download"
  (cd "$work/download" && apt-get download -qq "$package")
  dpkg-deb --fsys-tarfile "$work"/download/*.deb |
    tar -x -C "$work/download" --wildcards './boot/vmlinuz-*' '*/drivers/usb/*' '*/configfs.ko*'
  rm "$work"/download/*.deb
  mv "$work/download" "$work/kernel"
}

make_guest() {
  local program module
  rm -rf "$guest" && mkdir -p "$guest"/{bin,dev,modules,proc,sys,tmp}
  cp "$(command -v busybox)" "$guest/bin"
  for program in calrt-device calrt-run; do
    cp "$1/$program" "$guest/bin"
    ldd "$1/$program" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$guest"
  done
  for module in "${modules[@]}"; do
    cp "$(find "$work/kernel" -name "$module.ko*")" "$guest/modules/$module.ko"
    echo "$module" >>"$guest/modules/order"
  done
  cp -r testdata/small-llm "$guest/package"
  cp tests/device/usb/guest-init.sh "$guest/init"
  (cd "$guest" && find . | busybox cpio -o -H newc 2>/dev/null) >"$work/initramfs"
}

case ${1:-} in -h | --help) usage && exit ;; esac
programs=$(cd "$OLDPWD" && realpath "${1:-$OLDPWD}")
install_packages qemu-system-x86 busybox-static
if (($# == 0)); then
  install_package_lists build
  build_preset release --target calrt-device calrt-run
  programs=build/bin
fi
fetch_kernel
make_guest "$programs"

say "Booting the guest; its console goes to $work/console.log"
timeout 900 qemu-system-x86_64 -accel tcg -m 768 -nodefaults -display none -no-reboot \
  -serial "file:$work/console.log" -kernel "$work"/kernel/boot/vmlinuz-* -initrd "$work/initramfs" \
  -append 'console=ttyS0 quiet panic=-1 oops=panic' </dev/null || echo "QEMU failed or hung." >&2
grep -aE '^(ok|FAILED): ' "$work/console.log" || true
grep -aq '^ok: every check' "$work/console.log" || {
  tail -n 30 "$work/console.log" >&2
  exit 1
}
