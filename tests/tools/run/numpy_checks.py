"""Checks calrt-run against NumPy: its files, its conversions and its arithmetic."""

import json
import re
import sys
import unittest
from pathlib import Path

import numpy as np
from kernel_rig import ROOT, SHARED, KernelTest, make_package
from ml_dtypes import bfloat16

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
np.seterr(all="ignore")


def save(name, array, version=None):
    with open(name, "wb") as file:
        np.lib.format.write_array(file, array, version)


class Files(KernelTest):
    def test_every_version_byte_order_and_layout(self):
        x = np.random.default_rng(1).standard_normal((2, 3, 4, 5)).astype("f4")
        for version in [(1, 0), (2, 0), (3, 0)]:
            for dtype, order in [("<f4", "C"), (">f4", "F"), (">f8", "C"), ("<f8", "F")]:
                for array in [x[0], x]:
                    save("x.npy", array.astype(dtype, order=order), version)
                    self.through_copy("3x4x5xf32", 240, "--input x.npy --output y.npy")
                    self.assert_same_bits(np.load("y.npy"), array)
        np.save("by-numpy.npy", x)
        self.assertEqual(Path("y.npy").read_bytes(), Path("by-numpy.npy").read_bytes())

    def test_pipes_and_stdin(self):
        x = np.arange(24, dtype="i2").reshape(2, 3, 4)
        for order in "CF":
            np.save("x.npy", np.asarray(x, order=order))
            for before, given in [("cat x.npy |", "-"), ("", "- <x.npy")]:
                self.through_copy("3x4xi16", 24, f"--input {given} --output - >y", before=before)
                self.assertEqual(Path("y").read_bytes(), x.tobytes())
            for before, part in [
                ("head -c 160 x.npy |", "again"),
                ("cat x.npy x.npy |", "one array"),
            ]:
                done = self.through_copy("3x4xi16", 24, "--input -", before=before, status=1)
                self.assertIn(part, done.stderr)
        self.assertFalse(Path("-").exists())

    def test_floats_round_as_numpy_rounds(self):
        # Every 16-bit float, the ties between them, and the neighbours of those.
        for name, dtype in [("bf16", bfloat16), ("f16", np.float16)]:
            every = np.arange(1 << 16, dtype="u2").view(dtype)
            wide = every.astype("f8")
            ties = ((wide + np.roll(wide, -1)) / 2).astype("f4")
            around = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
            x = np.concatenate([wide.astype("f4"), ties, *around, np.float32([65520, 3.4e38])])
            for source in ["f4", "f8"]:
                np.save("x.npy", x.astype(source))
                options = "--input x.npy --output y.npy --output y.bin"
                done = self.through_copy(f"{x.size}x{name}", 2 * x.size, options)
                self.assertIn("became infinite", done.stderr)
                self.assert_same_values(np.fromfile("y.bin", dtype), x.astype(dtype))
            written = x.astype(dtype).astype("f4" if name == "bf16" else "f2")
            self.assert_same_values(np.load("y.npy"), written)
        np.save("x.npy", every)
        self.through_copy("65536xf32", 1 << 18, "--input x.npy --output y.npy")
        self.assert_same_values(np.load("y.npy"), every.astype("f4"))

    def test_a_double_is_rounded_once(self):
        np.save("x.npy", np.array([1 + 2.0**-8 + 2.0**-40, 1 + 3 * 2.0**-8 - 2.0**-40]))
        self.through_copy("2xbf16", 4, "--input x.npy --output y.npy")
        self.assertEqual(np.load("y.npy").tolist(), [1 + 2.0**-7] * 2)

    def test_bfloat16_as_numpy_saves_it(self):
        x = np.array([0.1, -3], bfloat16)
        np.save("x.npy", x)
        self.through_copy("2xbf16", 4, "--input x.npy --output y.bin")
        self.assertEqual(Path("y.bin").read_bytes(), x.tobytes())
        self.assertIn("is no bf16", self.through_copy("2xf16", 4, status=1).stderr)

    def test_integers_convert_only_if_every_value_fits(self):
        options = "--input x.npy --output y.npy"
        for source in INTEGERS:
            for target in INTEGERS:
                have, room = np.iinfo(source), np.iinfo(target)
                low, high = max(have.min, room.min), min(have.max, room.max)
                np.save("x.npy", np.array([low, high, 0, 1], source))
                self.through_copy(f"4x{target}", 32, options)
                self.assert_same_bits(np.load("y.npy"), np.array([low, high, 0, 1], target))
                for value in {low - 1, high + 1}:
                    if have.min <= value <= have.max:
                        np.save("x.npy", np.array([0, 0, value, 0], source))
                        done = self.through_copy(f"4x{target}", 32, status=1)
                        self.assertIn(f"x.npy: element 2 is {value}, which {target}", done.stderr)
        for value, target, status in [
            (np.uint8(255), "bf16", 0),
            (np.True_, "f32", 0),
            (np.float32(-128), "i8", 0),
            (np.int32(257), "bf16", 1),
            (np.uint64(2**64 - 1), "f32", 1),
            (np.float32(0.5), "i32", 1),
            (np.float32("nan"), "i32", 1),
            (np.float64(2**63), "i64", 1),
        ]:
            np.save("x.npy", value)
            self.through_copy(target, 8, options, status=status)
            if status == 0:
                self.assertEqual(np.load("y.npy").tolist(), value)

    def test_what_cannot_be_the_tensor_is_refused_before_the_device_is_opened(self):
        for array, part in [
            (np.zeros((3, 2), "f4"), "has the shape [3,2], and 'in_x' (f32 [2,3])"),
            (np.zeros(6, "f4"), "has the shape [6]"),
            (np.zeros((1, 1, 2, 3), "f4"), "has the shape [1,1,2,3]"),
            (np.zeros((0, 2, 3), "f4"), "no frames"),
            (np.zeros((2, 3), "c8"), "'<c8'"),
            (np.zeros((2, 3), object), "pickled"),
            (np.zeros((2, 3), [("a", "f4")]), "records"),
        ]:
            np.save("x.npy", array)
            self.assertIn(part, self.through_copy("2x3xf32", 24, status=1).stderr)
        np.savez("x.npz", np.zeros((2, 3), "f4"))
        self.assertIn("zip", self.through_copy("2x3xf32", 24, "--input x.npz", status=1).stderr)
        self.assertIn("takes 28 bytes", self.through_copy("7xf32", 24, status=1).stderr)
        np.save("x.npy", np.zeros((3, 4), "f4"))
        self.assertIn("--tensor in_x=3x4xbf16", self.run_on_dort("copy --input x.npy", 1).stderr)
        self.assertFalse(Path("dort.log").exists())

    def test_a_long_stream_needs_little_memory_in_either_order(self):
        make_package("a", 1 << 18, 1 << 18)
        make_package("b", 1 << 18, 16)
        x = np.random.default_rng(2).integers(0, 1 << 62, (300, 128, 256))
        command = "calrt-run a b --device fake --tensor in_x=128x256xi64 --input x.npy --json"
        results, peaks = [], []
        for array in [x[:2], x, np.asfortranarray(x)]:
            np.save("x.npy", array)
            # The last command would take the shell's place, and with that its peak.
            report = json.loads(self.shell(f"{command} --output y.npy; :").stdout)
            peaks.append(report["stats"]["peak_host_memory"])
            results.append(np.load("y.npy"))
        self.assert_same_bits(results[1][:2], results[0])
        self.assert_same_bits(results[2], results[1])
        self.assertEqual(len(np.unique(results[1], axis=0)), 300)
        # A sanitizer keeps what is freed.
        if "CALRT_TEST_SANITIZED" not in self.environment:
            self.assertLess(peaks[1] - peaks[0], 8 << 20)
            self.assertLess(peaks[2] - peaks[0], 48 << 20)


def ranks(array):
    if array.dtype.kind in "iu":
        return array.astype(object)
    bits = array.view(f"i{array.itemsize}").astype("i8")
    return np.where(bits < 0, -(bits & ((1 << 8 * array.itemsize - 1) - 1)), bits)


def metrics(actual, expected):
    a, e = actual.astype("f8"), expected.astype("f8")
    finite = np.isfinite(a) & np.isfinite(e)
    equal = (a == e) | (np.isnan(a) & np.isnan(e))
    errors = np.where(finite, np.abs(a - e), np.where(equal, 0, np.inf))
    worst = np.unravel_index(errors.argmax(), a.shape)
    ulps = np.abs(ranks(actual) - ranks(expected))[finite]
    rmse = np.sqrt(np.mean(errors[finite] ** 2))
    lengths = np.linalg.norm(a[finite]) * np.linalg.norm(e[finite])
    classes = np.searchsorted([0, *2.0 ** np.arange(65)], ulps.astype("f8"))
    return {
        "equal_share": equal.mean(),
        "max_abs_error": errors[finite].max(),
        "max_ulp": int(ulps.max()),
        "rmse": rmse,
        "cosine": a[finite] @ e[finite] / lengths,
        "psnr": 20 * np.log10(np.abs(e[finite]).max() / rmse),
        "nan_count": int(np.isnan(a).sum()),
        "inf_count": int(np.isinf(a).sum()),
        "expected_nan_count": int(np.isnan(e).sum()),
        "expected_inf_count": int(np.isinf(e).sum()),
        "worst_index": [int(i) for i in worst],
        "worst_actual": a[worst],
        "worst_expected": e[worst],
        "ulp_histogram": np.bincount(classes).tolist(),
    }


def perturbed_copies(y):
    rng = np.random.default_rng(3)
    steps = rng.integers(0, 3, y.shape, "u2") * (rng.random(y.shape) < 0.1)
    yield (y.view("u2") + steps).view(bfloat16)
    yield (y.astype("f4") + rng.normal(0, 0.01, y.shape)).astype(bfloat16)
    yield -y
    spoilt = y.copy()
    spoilt[3, 1, 4], spoilt[1, 5, 9], spoilt[60, 2:9] = np.nan, -np.inf, 0
    yield spoilt


class Comparing(KernelTest):
    def assert_metrics(self, comparison, actual, expected):
        for name, value in metrics(actual, expected).items():
            if isinstance(value, float) and np.isfinite(value):
                np.testing.assert_allclose(comparison[name], value, 1e-9, 0, err_msg=name)
            else:
                self.assertEqual(
                    comparison[name], None if isinstance(value, float) else value, name
                )

    def test_one_command_checks_the_boards_output_and_every_metric_is_numpys(self):
        for name, channels in [("resize", 16), ("resize_big", 256)]:
            self.copy_real_package(name)
            board = SHARED / "board" / name
            x = np.fromfile(board / "in_x.bin", bfloat16).reshape(32, 32, channels)
            y = np.fromfile(board / "out_y.bin", bfloat16).reshape(64, 64, channels)
            np.save("x.npy", x.astype("f4"))
            check = f"{name} --tensor in_x=32x32x{channels}xbf16"
            check += f" --tensor out_y=64x64x{channels}xbf16 --input x.npy --expect"
            # It answers only to the very bytes that the board was given.
            kernel = f'cmp "$IN" "{board}/in_x.bin" && cp result.bin "$OUT"'
            y.tofile("result.bin")
            (comparison,) = self.report(f"{check} '{board}/out_y.bin'", 0, kernel)["comparisons"]
            self.assertTrue(comparison["passed"])
            self.assert_metrics(comparison, y, y)
            for other in perturbed_copies(y):
                for actual, expected in [(y, other), (other, y)][: 2 if channels == 16 else 1]:
                    actual.tofile("result.bin")
                    np.save("e.npy", expected.astype("f4"))
                    (comparison,) = self.report(f"{check} e.npy", 4, kernel)["comparisons"]
                    self.assertFalse(comparison["passed"])
                    self.assert_metrics(comparison, actual, expected)

    def test_the_metrics_of_other_types_and_of_streams(self):
        rng = np.random.default_rng(4)
        for dtype in ["float16", "float32", "int8", "uint16", "int64"]:
            actual, expected = (rng.normal(0, 40, (2, 3, 4, 6)).astype("f4")).astype(dtype)
            np.save("x.npy", actual)
            np.save("e.npy", expected)
            options = "--input x.npy --expect e.npy --json"
            done = self.through_copy(f"4x6x{dtype}", actual[0].nbytes, options, status=4)
            self.assert_metrics(json.loads(done.stdout)["comparisons"][0], actual, expected)
        np.save("e.npy", expected[0])
        done = self.through_copy("4x6xi64", 192, options, status=1)
        self.assertIn("a stream of 3 frames", done.stderr)

    def test_every_tolerance_must_hold_and_none_excuses_a_nan(self):
        def check(actual, expected, tolerances, status):
            np.save("x.npy", np.float32(actual))
            np.save("e.npy", np.float32(expected))
            options = f"--input x.npy --expect e.npy {tolerances}"
            return self.through_copy("2xbf16", 4, options, status=status).stderr

        # 2 ULP and 1/32 apart; the cosine is 0.999981, and the PSNR 39.13 dB.
        holding = ["--max-ulp 2", "--atol 0.03125", "--min-cosine 0.99998", "--min-psnr 39.1"]
        failing = ["--max-ulp 1", "--atol 0.03", "--min-cosine 0.99999", "--min-psnr 39.2"]
        pair = [1, 2.03125], [1, 2]
        self.assertIn("[1] is 2.03125, and 2 was expected", check(*pair, "", 4))
        check(*pair, " ".join(holding), 0)
        for index, tolerance in enumerate(failing):
            check(*pair, " ".join([*holding[:index], tolerance, *holding[index + 1 :]]), 4)
        check(*pair, "--rtol 0.015625", 0)
        check(*pair, "--rtol 0.0155", 4)
        check(*pair, "--rtol 0.01 --atol 0.012", 0)
        check([0, np.nan], [-0.0, np.nan], "", 0)
        check([0, 0], [0, 0], "--min-cosine 1 --min-psnr 100", 0)
        check([0, 0], [0, 1], "--min-cosine 0.1", 4)
        for loose in ["--atol 1e300", "--max-ulp 99999", "--min-cosine -1", "--min-psnr -1000"]:
            for odd in [np.nan, np.inf]:
                check([1, odd], [1, 3e38], loose, 4)
                check([1, 1], [1, odd], loose, 4)

    def test_several_results_in_one_output(self):
        make_package("p", 16, 16)
        views = {"out_y.mean": "2xbf16", "out_y.count": {"type": "i32", "shape": [], "offset": 12}}
        Path("p/calrt.json").write_text(json.dumps({"tensors": views}))
        Path("x.bin").write_bytes(np.array([1, 2, 0, 0, 0, 0], bfloat16).tobytes() + b"\7\0\0\0")
        np.save("mean.npy", np.float32([1, 2]))
        np.save("count.npy", 8)
        options = "--expect out_y.mean=mean.npy --expect out_y.count=count.npy"
        report = self.report(f"p --input x.bin {options} --output out_y.count=c.bin", 4)
        self.assertEqual([each["passed"] for each in report["comparisons"]], [True, False])
        self.assertEqual(Path("c.bin").read_bytes(), b"\7\0\0\0")

    def test_repeats_and_the_warning_of_nans(self):
        make_package("p", 4, 4)
        Path("x.bin").write_bytes(b"abcd")
        report = self.report("p --input x.bin --repeat 3")
        self.assertEqual(report["repeat"], {"runs": 3, "identical": True})
        done = self.run_on_dort("p --input x.bin --repeat 3", 4, 'head -c4 /dev/urandom >"$OUT"')
        self.assertIn("NOT identical: 2 of 2 repeats", done.stderr)
        for values, warns in [([np.nan, np.nan], True), ([np.nan, 1], False)]:
            np.array(values, bfloat16).tofile("x.bin")
            for view in ["", "--tensor out_y=2xbf16"]:
                done = self.run_on_dort(f"p {view} --input x.bin --output y.bin")
                self.assertEqual("'out_y' is all NaN" in done.stderr, warns)

    def test_the_page_is_whole_and_keeps_names_as_text(self):
        make_package("<img src=x>", 128, 128)
        x = np.zeros((4, 8), "f4")
        np.save("e.npy", x)
        x[1, 6], x[3, 0] = 0.5, np.nan
        np.save("x.npy", x)
        views = "--tensor in_x=4x8xf32 --tensor out_y=4x8xf32"
        self.run_on_dort(f"'<img src=x>' {views} --input x.npy --expect e.npy --html p.html", 4)
        page = Path("p.html").read_text()
        self.assertEqual(
            re.findall(r"<title>(\[.*?)</title>", page), ["[1, 6]: 0.5", "[3, 0]: inf"]
        )
        self.assertIn("&#60;img src=x&#62;", page)
        self.assertNotRegex(page, r"<img|<script|<link|https?:|url\(")


class Chains(KernelTest):
    def test_each_stage_takes_the_one_befores_output(self):
        make_package("grow", 8, 16)
        make_package("shrink", 16, 12)
        x = np.arange(12, dtype="u2").reshape(3, 4)
        np.save("x.npy", x)
        kernel = """case $(wc -c <"$IN") in
          8) cat "$IN" "$IN" >"$OUT" ;; *) tail -c 12 "$IN" >"$OUT" ;; esac"""
        views = "--tensor in_x=4xu16 --tensor out_y=6xu16"
        report = self.report(f"grow shrink {views} --input x.npy --output y.npy", 0, kernel)
        self.assert_same_bits(np.load("y.npy"), np.hstack([x, x])[:, 2:])
        stages = [(stage["package"], stage["frames"]) for stage in report["stages"]]
        self.assertEqual(stages, [("grow", 3), ("shrink", 3)])
        self.assertGreater(report["frames_per_second"], 0)
        for stage in report["stages"]:
            for part in ["deploy", "write", "job", "read"]:
                self.assertGreaterEqual(stage[f"{part}_seconds"], 0)
            self.assertTrue(stage["job_seconds_by_subtraction"])
        self.assertEqual(Path("dort.log").read_text().count("--deploy-only"), 2)
        done = self.run_on_dort("grow --tensor in_x=4xu16 --input x.npy", 0, kernel)
        self.assertRegex(done.stderr, r"job [\d.]+ m?s \(less a --deploy-only run\)")

        Path("dort.log").unlink()
        done = self.run_on_dort("grow shrink shrink --input x.npy", 1)
        self.assertRegex(done.stderr, "12 bytes.*16 bytes")
        self.assertFalse(Path("dort.log").exists())

    def test_a_crash_in_the_timing_run_costs_no_output(self):
        make_package("copy", 8, 8)
        Path("x.bin").write_bytes(b"12345678")
        crash = "echo DeviceCrash >&2; exit 1"
        program = Path("crashing")
        program.write_text(f'#!/bin/sh\ncase $* in *--deploy-only*) {crash};; esac\nexec dort "$@"')
        program.chmod(0o755)
        device = "dort:program=./crashing,lock=external"
        done = self.shell(f"calrt-run copy --device {device} --input x.bin --output y.bin")
        self.assertIn("times include deploying", done.stderr)
        self.assertEqual(Path("y.bin").read_bytes(), b"12345678")

    def test_what_dort_cannot_run_is_refused_before_the_first_stage(self):
        make_package("first", 8, 8)
        make_package("forked", 8, 8, outputs=2)
        Path("x.bin").write_bytes(bytes(8))
        done = self.run_on_dort("first forked --input x.bin --output out_y=y.bin", 1)
        self.assertRegex(done.stderr, "forked: .*2 outputs")
        self.assertNotIn("calbin run", Path("dort.log").read_text())

    def test_a_stream_runs_in_place_and_replays(self):
        make_package("copy", 8, 8)
        x = np.arange(12, dtype="u2").reshape(3, 4)
        chain = "copy copy --tensor in_x=4xu16 --tensor out_y=2x2xu16 --input x.npy --output x.npy"
        for device in ["dort:lock=external --record r", "replay:path=r"]:
            np.save("x.npy", x)
            self.shell(f"calrt-run {chain} --device {device}")
            self.assert_same_bits(np.load("x.npy"), x.reshape(3, 2, 2))


class Manual(KernelTest):
    def test_the_walk_from_a_package_to_ci(self):
        self.copy_real_package("resize")
        page = (ROOT / "docs/kernels.md").read_text().split("\n## True types")[0]
        board = SHARED / "board/resize"
        Path("bin/python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        Path("bin/python3").chmod(0o755)
        (script,) = re.findall(r"```python\n(.*?)```", page, re.S)
        # The board was given other random numbers.
        own = f"x = np.fromfile('{board}/in_x.bin', bfloat16).reshape(32, 32, 16).astype('f4')"
        script, count = re.subn(r"(?m)^x = .*$", own, script)
        self.assertEqual(count, 1)
        Path("reference.py").write_text(script)
        Path("resize/stand-in.out_y.bin").write_bytes((board / "out_y.bin").read_bytes())
        *at_the_board, in_ci = re.findall(r"```sh\n(.*?)```", page, re.S)
        for commands in at_the_board:
            commands = commands.replace("--device dort", "--device dort:lock=external")
            self.shell(commands)
        Path("bin/dort").unlink()
        self.shell(f"cp -r resize checkout; rm -r resize; mv checkout resize\n{in_ci}")
        self.assertIn("passed", Path("check.html").read_text())
        np.save("expected.npy", np.load("expected.npy")[::-1])
        self.shell(in_ci, 4)
        Path("resize/resize_pkg/ccu0_chip0.elf").write_bytes(b"\x7fELF recompiled")
        self.assertIn("record it again", self.shell(in_ci, 3).stderr)


if __name__ == "__main__":
    unittest.main()
