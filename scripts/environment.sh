# Sourced by the other scripts, from the project's root: `use_environment EXTRAS` makes .venv if
# there is none, installs the project there unless that is up to date, and puts it on PATH.
use_environment() {
    [ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
    local stamp=".venv/installed-${1:-core}"
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing into .venv" >&2
        .venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}"
        cp pyproject.toml "$stamp"
    fi
    PATH="$PWD/.venv/bin:$PATH"
}
