"""What `pip install` would take on another platform, from wheels alone.

    resolve.py WHEEL                          check every platform and version of Python
    resolve.py WHEEL PLATFORM PYTHON FOLDER   install for one of them into a folder

pip takes another platform's wheels when told to, but evaluates markers for this machine. So they are evaluated here.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from email import message_from_bytes
from typing import NamedTuple
from zipfile import ZipFile

from packaging.requirements import Requirement


class Platform(NamedTuple):
    sys_platform: str
    system: str
    machine: str
    tags: list[str]
    pythons: tuple[str, ...] = ("3.11", "3.12", "3.13", "3.14")


def manylinux(machine: str) -> list[str]:
    return [f"manylinux{glibc}_{machine}" for glibc in ("_2_28", "_2_27", "2014")]


PLATFORMS = {
    "linux": Platform("linux", "Linux", "x86_64", manylinux("x86_64")),
    "linux-arm": Platform("linux", "Linux", "aarch64", manylinux("aarch64")),
    "windows": Platform("win32", "Windows", "AMD64", ["win_amd64"]),
    "windows-arm": Platform("win32", "Windows", "ARM64", ["win_arm64"]),
    "mac": Platform("darwin", "Darwin", "arm64", ["macosx_14_0_arm64"]),
    "mac-intel": Platform("darwin", "Darwin", "x86_64", ["macosx_13_0_x86_64"]),
    "pyodide": Platform("emscripten", "Emscripten", "wasm32", ["pyemscripten_2026_0_wasm32"], ("3.14",)),
}


def needed(requirements: list[str], platform: Platform, python: str) -> list[Requirement]:
    """Those whose markers hold there, with the markers taken off."""
    environment = {
        "sys_platform": platform.sys_platform,
        "platform_system": platform.system,
        "platform_machine": platform.machine,
        "os_name": "nt" if platform.system == "Windows" else "posix",
        "python_version": python,
        "python_full_version": f"{python}.0",
        "extra": "",
    }
    found = [each for each in map(Requirement, requirements) if not each.marker or each.marker.evaluate(environment)]
    for each in found:
        each.marker = None
    return found


def pip_install(platform: Platform, python: str, *arguments: str) -> bytes:
    options = ["--quiet", "--only-binary=:all:", f"--python-version={python}"]
    options += [f"--platform={tag}" for tag in platform.tags]
    return subprocess.check_output([sys.executable, "-m", "pip", "install", *options, *arguments])


def resolve(wheel: str, platform: Platform, python: str) -> dict[str, str]:
    """The version of each package that is needed, directly or not."""
    with ZipFile(wheel) as archive:
        [metadata] = [name for name in archive.namelist() if name.endswith("/METADATA")]
        ours = message_from_bytes(archive.read(metadata)).get_all("Requires-Dist")
    wanted = {str(each) for each in needed(ours, platform, python)}
    while True:
        report = pip_install(platform, python, "--dry-run", "--report=-", "--target=unused", *wanted)
        packages = [each["metadata"] for each in json.loads(report)["install"]]
        versions = {package["name"].lower(): package["version"] for package in packages}
        theirs = [line for package in packages for line in package.get("requires_dist", [])]
        only_there = [line for line in theirs if ";" in line]
        missing = {str(each) for each in needed(only_there, platform, python) if each.name.lower() not in versions}
        if missing <= wanted:
            return versions
        wanted |= missing


def check_all(wheel: str) -> None:
    def check(name: str, python: str) -> str:
        versions = resolve(wheel, PLATFORMS[name], python)
        optional = [f"{each} {versions.get(each, 'left out')}" for each in ("llvmlite", "pygraphviz", "matplotlib")]
        return f"{name} {python}: {', '.join(optional)}"

    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(check, name, python) for name in PLATFORMS for python in PLATFORMS[name].pythons]
        for job in jobs:
            print(job.result(), flush=True)


def install(wheel: str, name: str, python: str, folder: str) -> None:
    pins = [f"{package}=={version}" for package, version in resolve(wheel, PLATFORMS[name], python).items()]
    pip_install(PLATFORMS[name], python, "--no-deps", "--no-compile", f"--target={folder}", wheel, *pins)


if __name__ == "__main__":
    check_all(sys.argv[1]) if len(sys.argv) == 2 else install(*sys.argv[1:])
