"""Writes a registry for each package manager into the folder `team`, each with the one package `greet`."""

import hashlib
import io
import json
import pathlib
import sys
import tarfile
import zipfile

url = sys.argv[1]


def write(path, content):
    path = pathlib.Path("team", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path.read_bytes()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


wheel = "greet-1.0-py3-none-any.whl"
files = {
    "greet.py": "",
    "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
    "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greet-1.0.dist-info/RECORD": "",
}
write(f"python/files/{wheel}", zipped(files))
write("python/simple/greet/index.html", f'<!DOCTYPE html><a href="../../files/{wheel}">{wheel}</a>')

package = {"name": "greet", "version": "1.0.0"}
archive = write("npm/greet-1.0.0.tgz", tarred({"package/package.json": json.dumps(package), "package/index.js": ""}))
package["dist"] = {"tarball": f"{url}/npm/greet-1.0.0.tgz", "shasum": hashlib.sha1(archive).hexdigest()}
write("npm/greet", json.dumps({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}}))

files = {"greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n', "greet-1.0.0/src/lib.rs": ""}
archive = write("crates/greet/1.0.0/download", tarred(files))
entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(archive).hexdigest()}
write("index/gr/ee/greet", json.dumps(entry))
write("index/config.json", json.dumps({"dl": f"{url}/crates", "auth-required": True}))

module = "example.com/greet"
write(f"go/{module}/@v/v1.0.0.info", json.dumps({"Version": "v1.0.0"}))
write(f"go/{module}/@v/v1.0.0.mod", f"module {module}\n")
write(f"go/{module}/@v/v1.0.0.zip", zipped({f"{module}@v1.0.0/greet.go": "package greet\n"}))
