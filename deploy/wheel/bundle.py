"""Makes installed programs self-contained, with their libraries and those libraries' licences.

usage: bundle.py TOOLCHAIN FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Their code is compiled into the programs.
HEADER_PACKAGES = {"cli11", "cpp-httplib", "indicators", "nlohmann_json", "tomlplusplus"}
CERTIFICATES = "ssl/cacert.pem"


def find_libraries(programs: list[Path], toolchain: Path) -> set[Path]:
    environment = {**os.environ, "LD_LIBRARY_PATH": str(toolchain / "lib")}
    listed = subprocess.check_output(["ldd", *programs], text=True, env=environment)
    paths = {Path(path) for path in re.findall(r"=> (/.*) \(0x", listed)}
    return {path for path in paths if path.is_relative_to(toolchain)}


def copy_library(source: Path, copy: Path) -> None:
    if not source.name.startswith("libicudata."):
        shutil.copyfile(source, copy)
        return
    # 33 MB that only libcurl's cookies would use. ICU takes an empty table for missing data.
    stub = f"const char icudt{source.suffix[1:]}_dat[64] = {{0}};"
    command = ["gcc", "-shared", "-xc", "-", f"-Wl,-soname,{source.name}", "-o", str(copy)]
    subprocess.run(command, input=stub, text=True, check=True)


def make_movable(path: Path, libraries: str, toolchain: Path) -> None:
    subprocess.run(["strip", "--strip-unneeded", path], check=True)
    # An RPATH, unlike a RUNPATH, comes before a user's LD_LIBRARY_PATH.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", libraries, path], check=True)
    # OpenSSL and others would look for settings and plugins where they were installed, and on a
    # user's machine that folder may be someone else's.
    installed = os.fsencode(toolchain)
    path.write_bytes(path.read_bytes().replace(installed, b"/dev/null".ljust(len(installed), b"/")))


def copy_package_licences(files: set[Path], toolchain: Path, folder: Path) -> None:
    for record in toolchain.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        is_bundled = any(toolchain / name in files for name in package["files"])
        if is_bundled or package["name"] in HEADER_PACKAGES:
            own = folder / f"{package['name']}-{package['version']}"
            own.mkdir(parents=True)
            (own / "ABOUT").write_text(f"{package['license']}, as built by conda-forge\n")
            for texts in Path(package["extracted_package_dir"]).glob("info/licenses"):
                shutil.copytree(texts, own, dirs_exist_ok=True)


def copy_crate_licences(folder: Path) -> None:
    manifest = ROOT / "encoder/tokens/ffi/Cargo.toml"
    flags = ["--format-version=1", "--locked", "--filter-platform=x86_64-unknown-linux-gnu"]
    listed = subprocess.check_output(["cargo", "metadata", *flags, f"--manifest-path={manifest}"])
    for crate in json.loads(listed)["packages"]:
        own = folder / "crates" / f"{crate['name']}-{crate['version']}"
        source = Path(crate["manifest_path"]).parent
        for text in filter(Path.is_file, [*source.glob("LICEN*"), *source.glob("*/COPYING")]):
            own.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, own / text.name)


def main() -> None:
    toolchain, folder = map(Path, sys.argv[1:])
    home = folder / "lib/embank"
    programs = list(folder.glob("bin/*"))
    libraries = find_libraries([*programs, *home.glob("*.so")], toolchain)
    for library in libraries:
        copy_library(library, home / library.name)
    for path in [*programs, *home.glob("*.so*")]:
        make_movable(path, "$ORIGIN/../lib/embank" if path in programs else "$ORIGIN", toolchain)
    shutil.copyfile(toolchain / CERTIFICATES, home / "cacert.pem")
    files = {toolchain / CERTIFICATES, *(library.resolve() for library in libraries)}
    copy_package_licences(files, toolchain, folder / "licenses")
    copy_crate_licences(folder / "licenses")


if __name__ == "__main__":
    main()
