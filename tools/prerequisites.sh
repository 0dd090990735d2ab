#!/bin/sh
# Names, in one line each, what the machine must have and does not.
# Usage: prerequisites.sh [lint|test]   (also what only the checks, or the tests' packages, need)

status=0
missing() {
    echo "Missing $1: $2" >&2
    status=1
}
has() { command -v "$1" >/dev/null 2>&1; }

if ! has cargo; then
    missing cargo "install Rust 1.95 or later with rustup."
elif [ "${1:-}" = lint ]; then
    cargo fmt --version >/dev/null 2>&1 || missing rustfmt "run 'rustup component add rustfmt'."
    cargo clippy --version >/dev/null 2>&1 || missing clippy "run 'rustup component add clippy'."
    has openssl || missing openssl "install it; the tests make their RSA keys with it."
fi
has cc || missing "a C compiler (cc)" "install gcc or clang (Debian: build-essential)."
has c++ || missing "a C++ compiler (c++)" "install g++ or clang (Debian: build-essential)."
has make || missing make "install GNU make (Debian: build-essential)."
has perl || missing perl "install it; OpenSSL is built with it."
if ! has python3; then
    missing python3 "install Python 3.10 or later."
elif ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    missing "a recent python3" "install Python 3.10 or later."
elif [ "${1:-}" = test ] && ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    missing "a recent python3" "install Python 3.11 or later; the tests' fastavro needs it."
elif ! python3 -c 'import venv, ensurepip' 2>/dev/null; then
    missing "Python's venv module" "install it (Debian: python3-venv)."
fi
exit $status
