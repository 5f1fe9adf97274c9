"""Packages of one kernel, and the stand-in dort set up to run them, for numpy_checks.py."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"
CHIP = "chip 00000000 00000000 00000001"

COPY = 'cp "$IN" "$OUT"'


def add_payloads(graph):
    for name in ["cpu_chip0_ping.bin", "cpu_chip0_pong.bin"]:
        (graph / name).write_bytes(bytes(4))
    for name in ["ccu0_chip0.elf", "ccu1_chip0.elf"]:
        (graph / name).write_bytes(b"\x7fELF placeholder")


def make_package(name, input_bytes, output_bytes, outputs=1):
    """Declared as the vendor's compiler does: plain words, with ping and pong at one address."""
    graph = Path(name, "kernel")
    graph.mkdir(parents=True, exist_ok=True)
    add_payloads(graph)
    Path(name, "model_memory_reserved_info.txt").write_text(
        "n_batch 1\ndram_rsvd vaddr 0xc0000000 size 268435456\n"
    )
    lines = ["n_batch 1", f"cpu_chip0_ping.bin {CHIP}", f"cpu_chip0_pong.bin {CHIP}"]
    for kind, at, size in [
        ("ibuf in_x", "0xc0000000", input_bytes),
        ("obuf out_y", "0xc8000000", output_bytes),
        ("obuf out_z", "0xcc000000", output_bytes),
    ][: 1 + outputs]:
        lines.append(f"{kind} shape [{size // 4}] type uint32 vaddr {at} {at} size {size}")
    (graph / "submodel_memory_reserved_info.txt").write_text("\n".join(lines) + "\n")


class KernelTest(unittest.TestCase):
    """Runs in an empty folder, with calrt-run and the stand-in on PATH."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="calrt é ")
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)
        Path("bin").mkdir()
        built = Path(shutil.which("calrt-run")).parents[1]
        Path("bin/dort").symlink_to(built / "test-bin/dort-stand-in")
        self.environment = os.environ | {
            "PATH": f"{folder.name}/bin:{os.environ['PATH']}",
            "DORT_STAND_IN_LOG": "dort.log",
        }

    def copy_real_package(self, name):
        if not (SHARED / "board" / name).exists():
            self.skipTest("the board's files are not in ../shared")
        shutil.copytree(SHARED / "packages" / name, name, copy_function=shutil.copyfile)
        for folder in [Path(name), Path(name, f"{name}_pkg")]:
            folder.chmod(0o755)
        add_payloads(Path(name, f"{name}_pkg"))

    def shell(self, script, status=0, kernel=""):
        done = subprocess.run(
            ["sh", "-ec", script],
            env=self.environment | {"DORT_STAND_IN_KERNEL": kernel or COPY},
            capture_output=True,
            errors="replace",
            timeout=300,
        )
        self.assertEqual(done.returncode, status, f"{script}\n{done.stderr}")
        return done

    def run_on_dort(self, arguments, status=0, kernel="", before=""):
        script = f"{before} calrt-run --device dort:lock=external {arguments}"
        return self.shell(script, status, kernel)

    def report(self, arguments, status=0, kernel=""):
        return json.loads(self.run_on_dort(f"{arguments} --json", status, kernel).stdout)

    def through_copy(self, form, size, options="--input x.npy", **settings):
        """Runs a kernel that copies `size` bytes, and types both its tensors."""
        make_package("copy", size, size)
        views = f"--tensor in_x={form} --tensor out_y={form}"
        return self.run_on_dort(f"copy {views} {options}", **settings)

    def assert_same_bits(self, actual, expected):
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        self.assertEqual(actual.tobytes(), expected.tobytes())

    def assert_same_values(self, actual, expected):
        """Bit for bit, but any NaN is as good as another."""
        self.assert_same_bits(*(np.where(a == a, a, a.dtype.type(1)) for a in (actual, expected)))
        self.assert_same_bits(actual == actual, expected == expected)
