#!/usr/bin/env bash
# Makes the ELF files of this folder with clang and lld. They are laid out like a board's images,
# and hold no code for one.
set -euo pipefail
cd "$(dirname "$0")"

source='const int table[4] = {1, 2, 3, LAST};
int sum;
__attribute__((section(EXTRA))) const int padding[2] = {0};
void _start(void) { for (int i = 0; i < 4; ++i) sum += table[i]; }'

build() {
  clang -x c - --target="$2-linux-gnu" -DLAST="$3" -DEXTRA="\"$4\"" -o "$1.elf" -nostdlib -static \
    -fno-pic -fno-asynchronous-unwind-tables -fno-ident -fuse-ld=lld \
    -Wl,-Ttext=0x0a210000,--nmagic,--build-id=none,--strip-all <<<"$source"
  chmod -x "$1.elf"
}

build 32-little riscv32 4 .nops
build 32-little-changed riscv32 5 .more
build 32-big powerpc 4 .nops
build 64-little aarch64 4 .nops
build 64-big powerpc64 4 .nops
