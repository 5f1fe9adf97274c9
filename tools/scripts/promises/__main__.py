"""Tries built releases against today's build. tools/scripts/test-promises.sh runs this."""

import argparse
import shutil
import sys
from pathlib import Path

from promises import commands, compiled, devices, server, signatures, stored
from promises.trial import Build, Tally, Trial

GROUPS = {
    "headers": compiled.check_headers,
    "signatures": signatures.check_signatures,
    "examples": compiled.check_examples,
    "suites": compiled.check_suites,
    "c": compiled.check_c_binaries,
    "plugin": devices.check_plugin,
    "link": devices.check_link,
    "recordings": stored.check_recordings,
    "packages": stored.check_packages,
    "flags": commands.check_flags,
    "json": commands.check_json,
    "server": server.check_server,
    "scripts": commands.check_scripts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--releases", type=Path, nargs="+", required=True)
    parser.add_argument("--groups", choices=GROUPS, nargs="*", help="all by default")
    options = parser.parse_args()

    tally = Tally()
    for release in options.releases:
        # It stays, so that a command that failed can be run again by hand.
        work = options.build / "promises" / release.name
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        old = Build(release / "build", work / "old")
        new = Build(options.build, work / "new")
        for group in options.groups or GROUPS:
            trial = Trial(f"{release.name} {group}", release, old, new, work, tally)
            with trial.step("preparing the checks"):
                GROUPS[group](trial)
    print(f"{tally.passed} passed, {tally.failed} failed")
    sys.exit(1 if tally.failed else 0)


if __name__ == "__main__":
    main()
