"""Programs written against the release: their source compiles, and their C binaries run."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from promises.fixtures import GREETER, make_fixtures
from promises.trial import Build, Trial, require, require_kept, require_same, run

# The release's tests that use only its installed headers.
SUITES = {
    "runtime": "calrt/runtime/*.cpp",
    "builder": "device/builder/builder_test.cpp",
    "executor": "llm/executor/*.cpp",
    "generator": "llm/*/generator_test.cpp",
    "engine": "llm/engine/engine_test.cpp",
}


def check_headers(trial: Trial) -> None:
    old, new = trial.old, trial.new
    headers = [path.relative_to(old.prefix / "include") for path in old.prefix.rglob("*.h")]
    require(headers, "the release installs no header")
    include = new.prefix / "include"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        command = [*new.cxx, f"-I{include}", "-fsyntax-only", "-xc++", "-"]
        jobs = {name: pool.submit(run, *command, stdin=f"#include <{name}>") for name in headers}
        for name, job in sorted(jobs.items()):
            with trial.check(f"{name} is installed and compiles"):
                require((include / name).exists(), "it is not installed")
                job.result()

    version = old.cache["CMAKE_PROJECT_VERSION"]
    for exports in sorted(old.libraries.glob("cmake/calrt/*-targets.cmake")):
        for component in re.findall(r"add_library\(calrt::(\w+)", exports.read_text()):
            with trial.check(f"find_package() gives calrt::{component}"):
                project = trial.work / "find-package"
                project.mkdir(exist_ok=True)
                (project / "CMakeLists.txt").write_text(
                    "cmake_minimum_required(VERSION 3.25)\nproject(user C CXX)\n"
                    f"find_package(calrt {version} REQUIRED COMPONENTS {component})\n"
                    f"get_target_property(file calrt::{component} LOCATION)\n"
                )
                configure(new, project, project / "build")
    for module in sorted(old.libraries.glob("pkgconfig/*.pc")):
        with trial.check(f"pkg-config knows {module.stem}"):
            require((new.libraries / "pkgconfig" / module.name).exists(), "it is not installed")
            new.flags(module.stem)
    with trial.check("the manual's CMake options exist"):
        named = set(re.findall(r"CALRT_\w+", (trial.source / "docs/embedding.md").read_text()))
        require_kept(named & set(old.cache), set(new.cache))


def configure(build: Build, project: Path, folder: Path) -> None:
    options = [f"-DCMAKE_PREFIX_PATH={build.prefix}", "-GNinja"]
    run("cmake", "-S", project, "-B", folder, *options, CC=build.cc[0], CXX=build.cxx[0])


def check_examples(trial: Trial) -> None:
    make_fixtures(trial)
    new, examples, folder = trial.new, trial.source / "examples", trial.work / "examples"
    question = ["chat", GREETER, "Hello"]
    runs = {
        "embed": (question, "Hi\n[stop]\n"),
        "chat": (question, "Hi\n[2 tokens]\n"),
        "run_graph": (["two-inputs"], "sum has 32 elements\n"),
        "fake_device_test": ([], "2 passed | 0 failed"),
    }

    def try_example(program: Path, name: str) -> None:
        arguments, expected = runs[name]
        output = run(program, *arguments, cwd=trial.work, LD_LIBRARY_PATH=new.libraries)
        require(expected in output, f"it printed {output!r}, and not {expected!r}")

    configure(new, examples, folder)
    for name in runs:
        with trial.check(f"{name} builds with CMake, and runs"):
            run("cmake", "--build", folder, "--target", name)
            try_example(folder / name, name)
    for compiler, file, modules in (
        ([*new.cc, "-std=c99"], examples / "chat.c", ["calrt"]),
        (new.cxx, examples / "embed.cpp", ["calrt-llm", "calrt-device"]),
    ):
        with trial.check(f"{file.stem} builds with pkg-config, and runs"):
            run(*compiler, file, *new.flags(*modules), "-o", folder / "by-hand")
            try_example(folder / "by-hand", file.stem)


def build_suite(trial: Trial, build: Build, patterns: list[str], modules: list[str]) -> Path:
    """Compiles some of the release's tests, with its harness, against a build's installed tree."""
    folder, tests = trial.work / f"suite-{build.prefix.name}", trial.source / "tests"
    # The harness uses the release's internal code. In a namespace of its own, that links beside
    # the library's.
    shutil.copytree(trial.source / "calrt/internal", folder / "internal")
    for file in folder.glob("internal/*/*"):
        text = file.read_text()
        file.write_text(text.replace("namespace calrt {", "namespace calrt::inline released {"))

    main = tests / "harness/main.cpp"
    units = [
        [main],
        sorted({*tests.glob("harness/*.cpp"), *folder.glob("internal/*/*.cpp")} - {main}),
    ]
    units += [sorted(tests.glob(pattern)) for pattern in patterns]
    require(all(units), f"the release lacks one of {patterns}")
    command = [
        *build.cxx,
        *build.pkg_config("--cflags", *modules),
        f"-I{tests}",
        f"-I{folder}/internal",
        f'-DCALRT_SOURCE_DIR="{trial.source}"',
        f'-DCALRT_BINARY_DIR="{trial.new.folder}"',
        "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS",
    ]

    def compile_unit(number: int) -> Path:
        text = "".join(f'#include "{file}"\n' for file in units[number])
        run(*command, "-c", "-xc++", "-", "-o", folder / f"{number}.o", stdin=text)
        return folder / f"{number}.o"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_unit, range(len(units))))
    run(*build.cxx, *objects, *build.flags(*modules), "-o", folder / "tests")
    return folder / "tests"


def run_suite(trial: Trial, program: Path, *options: str) -> None:
    output = run(program, *options, LD_LIBRARY_PATH=trial.new.libraries)
    require(re.search(r"test cases: +[1-9]", output), "no test ran")


def check_suites(trial: Trial) -> None:
    program = build_suite(trial, trial.new, list(SUITES.values()), ["calrt-llm", "calrt-device"])
    for name, pattern in SUITES.items():
        with trial.check(f"the release's {name} tests pass on today's libraries"):
            run_suite(trial, program, f"--source-file=*/{pattern}")


def check_c_binaries(trial: Trial) -> None:
    make_fixtures(trial)
    old, new = trial.old, trial.new

    def exports(build: Build) -> set[str]:
        library = build.libraries / "libcalrt.so.0"
        return set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())

    def require_todays_library(program: Path) -> None:
        loaded = run("ldd", program, LD_LIBRARY_PATH=new.libraries)
        require(f"{new.libraries}/libcalrt.so.0" in loaded, f"it loads another library:\n{loaded}")

    with trial.check("libcalrt.so.0 exports every symbol"):
        require_kept(exports(old), exports(new))
    with trial.check("the release's chat binary runs on today's library"):
        chat = trial.work / "old-chat"
        run(*old.cc, trial.source / "examples/chat.c", *old.flags("calrt"), "-o", chat)
        require_todays_library(chat)
        answers = [
            run(chat, "chat", GREETER, "Hello", cwd=trial.work, LD_LIBRARY_PATH=build.libraries)
            for build in (old, new)
        ]
        require_same(*answers)
    with trial.check("the release's binary of its C API tests passes on today's library"):
        program = build_suite(
            trial, old, ["tools/capi/*.cpp"], ["calrt", "calrt-llm", "calrt-device"]
        )
        require_todays_library(program)
        # That one would forbid new functions. The first check here has the rest of it.
        run_suite(trial, program, "--test-case-exclude=the library exports the header's functions*")
