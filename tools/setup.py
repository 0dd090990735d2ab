"""Install the pinned servers and libraries that the demo and the tests run.

Everything goes under .tools/ in the checkout, so no root is needed.
Usage: setup.py NAME...   (names: duckdb, mysql, java, kafka)
"""

import asyncio
import hashlib
import shutil
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from rattler import VirtualPackage, install, solve

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / ".tools"

# Each gets a prefix of its own, because their ICU versions conflict.
DUCKDB = ["libduckdb=1.5.1"]
MYSQL = ["mysql-server=8.4.2", "mysql-client=8.4.2"]
JAVA = ["openjdk=21.0.9"]
KAFKA_JARS = (HERE / "kafka-jars.txt").read_text()
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
DOWNLOAD_ATTEMPTS = 4


async def install_from_conda_forge(specs: list[str], prefix: Path) -> None:
    records = await solve(
        ["conda-forge"], specs, virtual_packages=VirtualPackage.detect()
    )
    await install(
        records, target_prefix=prefix, cache_dir=TOOLS / "cache", show_progress=False
    )


def conda(specs: list[str]) -> Callable[[Path], None]:
    return lambda prefix: asyncio.run(install_from_conda_forge(specs, prefix))


def download(url: str) -> bytes:
    attempt = 1
    while True:
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                return bytes(response.read())
        except OSError as error:
            if attempt == DOWNLOAD_ATTEMPTS:
                raise OSError(f"{url}: {error}") from error
            time.sleep(2**attempt)
            attempt += 1


def kafka(prefix: Path) -> None:
    """The broker is published on Maven Central, not on conda-forge."""
    libs = prefix / "libs"
    libs.mkdir(parents=True)
    for line in KAFKA_JARS.splitlines():
        if line.startswith("#"):
            continue
        sha256, path = line.split()
        jar = download(f"{MAVEN_CENTRAL}/{path}")
        if hashlib.sha256(jar).hexdigest() != sha256:
            raise ValueError(f"{path} does not have the pinned SHA-256")
        (libs / Path(path).name).write_bytes(jar)


# name -> (the pins, which also mark a finished install; the installer)
PACKAGES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "duckdb": (" ".join(DUCKDB), conda(DUCKDB)),
    "mysql": (" ".join(MYSQL), conda(MYSQL)),
    "java": (" ".join(JAVA), conda(JAVA)),
    "kafka": (KAFKA_JARS, kafka),
}


def ensure(name: str) -> None:
    pins, installer = PACKAGES[name]
    prefix = TOOLS / name
    marker = prefix / ".installed"
    if marker.exists() and marker.read_text() == pins:
        return
    print(f"Installing {name} into .tools/{name}", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    installer(prefix)
    marker.write_text(pins)


def main() -> None:
    for name in sys.argv[1:]:
        try:
            ensure(name)
        except Exception as error:  # noqa: BLE001 - rattler's errors share no base class
            sys.exit(f"Could not install {name}; check the network and retry: {error}")


if __name__ == "__main__":
    main()
