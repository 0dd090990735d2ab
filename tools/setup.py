"""Install the pinned servers and libraries that the demo and the tests run.

Everything goes under .tools/ in the checkout, so no root is needed.
Usage: setup.py NAME...   (names: duckdb, mysql, kafka)
"""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from rattler import VirtualPackage, install, solve

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent / ".tools"

# Each gets a prefix of its own, because their ICU versions conflict.
DUCKDB = ["libduckdb=1.5.1"]
MYSQL = ["mysql-server=8.4.2", "mysql-client=8.4.2"]
JAVA = ["openjdk=21.0.9", "maven=3.9.11"]
KAFKA_POM = HERE / "kafka-pom.xml"


async def install_from_conda_forge(specs: list[str], prefix: Path) -> None:
    records = await solve(
        ["conda-forge"], specs, virtual_packages=VirtualPackage.detect()
    )
    await install(
        records, target_prefix=prefix, cache_dir=TOOLS / "cache", show_progress=False
    )


def conda(specs: list[str]) -> Callable[[Path], None]:
    return lambda prefix: asyncio.run(install_from_conda_forge(specs, prefix))


def kafka(prefix: Path) -> None:
    """The broker is published on Maven Central, not on conda-forge."""
    ensure("java")
    java = TOOLS / "java"
    subprocess.run(
        [
            java / "bin" / "mvn",
            "--batch-mode",
            "--quiet",
            f"--file={KAFKA_POM}",
            f"-Dmaven.repo.local={TOOLS / 'cache' / 'maven'}",
            "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
            "-DincludeScope=runtime",
            f"-DoutputDirectory={prefix / 'libs'}",
        ],
        env={**os.environ, "JAVA_HOME": str(java / "lib" / "jvm")},
        check=True,
    )


# name -> (the pins, which also mark a finished install; the installer)
PACKAGES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "duckdb": (" ".join(DUCKDB), conda(DUCKDB)),
    "mysql": (" ".join(MYSQL), conda(MYSQL)),
    "java": (" ".join(JAVA), conda(JAVA)),
    "kafka": (KAFKA_POM.read_text(), kafka),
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
