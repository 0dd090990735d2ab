"""Install the pinned servers and libraries that the demo and the tests run.

Everything goes under .tools/ in the checkout, so no root is needed.
Usage: setup.py NAME...   (the names are the keys of PACKAGES)
"""

import asyncio
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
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
OTHER_MYSQL = {
    "mysql-5.7": ["mysql=5.7.20"],
    "mysql-8.0": ["mysql-server=8.0.33"],
    "mysql-9": ["mysql-server=9.6.0", "mysql-client=9.6.0"],
}
# Whichever release the machine's Debian has: 10.11 in Debian 12. Its libraries' names vary.
MARIADB = ["mariadb-server-core", "mariadb-client-core", "mariadb-client"]
MARIADB += ["libnuma1", "liburing2", "libaio1", "libaio1t64"]
JAVA = ["openjdk=21.0.9"]
SHELLCHECK = ["shellcheck=0.11.0"]
WEB_CHECKS = ["biome=2.4.10", "typescript=5.9.3"]
PYTHON = ["python=3.13.16", "pip=26.2.1"]
SEAWEEDFS = ["seaweedfs=4.18"]
KAFKA_JARS = (HERE / "kafka-jars.txt").read_text()
DEBEZIUM_JARS = (HERE / "debezium-jars.txt").read_text()
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
DOWNLOAD_ATTEMPTS = 4
APICURIO = (
    "be3a1b4358cf0e4a1b11a8a4dca04ea9c25f575fb70a9fc93d3f2df0f8fbbfd8  io/apicurio/"
    "apicurio-registry-app/2.3.1.Final/apicurio-registry-app-2.3.1.Final-all.tar.gz"
)
KUBERNETES = [
    "kubernetes-helm=4.2.0",
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
]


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


def from_maven_central(pin: str) -> bytes:
    sha256, path = pin.split()
    content = download(f"{MAVEN_CENTRAL}/{path}")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{path} does not have the pinned SHA-256")
    return content


def download_jars(pins: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for pin in pins.splitlines():
        if not pin.startswith("#"):
            (folder / Path(pin).name).write_bytes(from_maven_central(pin))


def jars(pins: str) -> tuple[str, Callable[[Path], None]]:
    """For programs that are published on Maven Central, and not on conda-forge."""
    return pins, lambda prefix: download_jars(pins, prefix / "libs")


def apicurio(prefix: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(from_maven_central(APICURIO))) as archive:
        # Debian 12's Python has no filters. The archive is pinned, so it needs none.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(prefix)
    next(prefix.glob("*-runner.jar")).rename(prefix / "runner.jar")


def private_apt(wanted: str, prefix: Path) -> list[str]:
    """An apt-get command with lists of its own, which needs no root."""
    if shutil.which("apt-get") is None:
        raise OSError(f"{wanted} comes from apt, which this machine lacks")
    (prefix / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={prefix}/lists"]
    apt += [f"-oDir::Cache={prefix}", "-oAPT::Sandbox::User=root"]
    # It fails if any of the machine's sources does, and only one is needed.
    subprocess.run([*apt, "update"], check=False, capture_output=True)
    return apt


def unpack_from_debian(packages: list[str], prefix: Path) -> None:
    """Unpacks those of the packages that exist."""
    apt = private_apt(packages[0], prefix)
    for package in packages:
        fetch = [*apt, "download", package]
        subprocess.run(fetch, cwd=prefix, check=False, capture_output=True)
    unpack_downloads(prefix)


def unpack_downloads(prefix: Path) -> None:
    for deb in [*prefix.glob("*.deb"), *prefix.glob("archives/*.deb")]:
        subprocess.run(["dpkg-deb", "-x", deb, prefix], check=True)
        deb.unlink()


def chromium(prefix: Path) -> None:
    """The machine's own, or else Debian's, with the libraries that the machine lacks."""
    found = shutil.which("chromium") or shutil.which("google-chrome")
    if found is None:
        apt = private_apt("chromium", prefix)
        (prefix / "archives/partial").mkdir(parents=True, exist_ok=True)
        fetch = ["install", "--download-only", "--yes", "--no-install-recommends"]
        subprocess.run([*apt, "-oDebug::NoLocking=1", *fetch, "chromium"], check=True)
        unpack_downloads(prefix)
        (prefix / "libraries").symlink_to(next(prefix.glob("usr/lib/*-linux-gnu")))
    prefix.mkdir(exist_ok=True)
    program = Path(found or prefix / "usr/lib/chromium/chromium").resolve(strict=True)
    (prefix / "chromium").symlink_to(program)


def mariadb(prefix: Path) -> None:
    """conda-forge's package of that name is not the server."""
    unpack_from_debian(MARIADB, prefix)
    (prefix / "bin").mkdir()
    (prefix / "bin/mysqld").symlink_to(
        (prefix / "usr/sbin/mariadbd").resolve(strict=True)
    )
    (prefix / "libraries").symlink_to(next(prefix.glob("usr/lib/*-linux-gnu")))


def promtool(prefix: Path) -> None:
    """conda-forge's Prometheus lacks it."""
    found = shutil.which("promtool")
    if found is None:
        # Newer releases have it in a package of its own.
        unpack_from_debian(["promtool", "prometheus"], prefix)
    prefix.mkdir(exist_ok=True)
    (prefix / "promtool").symlink_to(
        Path(found or prefix / "usr/bin/promtool").resolve(strict=True)
    )


def python_with(packages: Path) -> tuple[str, Callable[[Path], None]]:
    """A Python of its own, with exactly the packages listed."""

    def installer(prefix: Path) -> None:
        conda(PYTHON)(prefix)
        options = ["--quiet", "--no-deps", "--root-user-action=ignore"]
        options += ["--disable-pip-version-check", "--no-warn-script-location"]
        pip = [str(prefix / "bin/python"), "-I", "-m", "pip", "install", *options]
        subprocess.run([*pip, "--requirement", str(packages)], check=True)

    return " ".join(PYTHON) + "\n" + packages.read_text(), installer


def spark_with_delta() -> tuple[str, Callable[[Path], None]]:
    pins, install_spark = python_with(HERE / "databricks-packages.txt")
    delta = (HERE / "delta-jars.txt").read_text()

    def installer(prefix: Path) -> None:
        install_spark(prefix)
        folder = next(prefix.glob("lib/python*/site-packages/pyspark/jars"))
        download_jars(delta, folder)

    return pins + delta, installer


# name -> (the pins, which also mark a finished install; the installer)
PACKAGES: dict[str, tuple[str, Callable[[Path], None]]] = {
    "duckdb": (" ".join(DUCKDB), conda(DUCKDB)),
    "mysql": (" ".join(MYSQL), conda(MYSQL)),
    **{name: (" ".join(pins), conda(pins)) for name, pins in OTHER_MYSQL.items()},
    "mariadb": (" ".join(MARIADB), mariadb),
    "java": (" ".join(JAVA), conda(JAVA)),
    "kafka": jars(KAFKA_JARS),
    "debezium": jars(DEBEZIUM_JARS),
    "apicurio": (APICURIO, apicurio),
    "kubernetes": (" ".join(KUBERNETES), conda(KUBERNETES)),
    "shellcheck": (" ".join(SHELLCHECK), conda(SHELLCHECK)),
    "seaweedfs": (" ".join(SEAWEEDFS), conda(SEAWEEDFS)),
    "promtool": ("any", promtool),
    "web-checks": (" ".join(WEB_CHECKS), conda(WEB_CHECKS)),
    "chromium": ("any", chromium),
    "dbt": python_with(HERE / "dbt-packages.txt"),
    "bigquery": python_with(HERE / "bigquery-packages.txt"),
    "snowflake": python_with(HERE / "snowflake-packages.txt"),
    "databricks": spark_with_delta(),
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
