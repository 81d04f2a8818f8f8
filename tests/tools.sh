# shellcheck shell=bash
# Finds or installs the tools that the checks need. Source it from the repository root.

print_heading() {
    printf '\n== %s\n' "$1"
}

# On Debian, the Postgres server programs and sshd are not on a non-root user's PATH.
extend_path() {
    local latest_initdb
    latest_initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    if [[ -x $latest_initdb ]]; then PATH=${latest_initdb%/*}:$PATH; fi
    PATH=$PATH:/usr/sbin
}

install_apt_packages() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${sudo[0]-apt-get}" >/dev/null; then
        echo "Missing packages (Debian names): $*. Install them and run this script again." >&2
        return 1
    fi
    print_heading "Installing $*"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# require_programs PROGRAM:PACKAGE…  installs the Debian package of each program that is missing.
require_programs() {
    local pair missing_packages=()
    extend_path
    for pair; do
        command -v "${pair%:*}" >/dev/null || missing_packages+=("${pair#*:}")
    done
    ((${#missing_packages[@]} == 0)) || install_apt_packages "${missing_packages[@]}"
    extend_path
}

# install_python_tools NAME REQUIREMENTS  syncs the virtual environment .tools/NAME and adds it to PATH.
install_python_tools() {
    local prefix=$PWD/.tools/$1 requirements=$2
    if ! cmp -s "$requirements" "$prefix/requirements.txt"; then
        python3 -c 'import ensurepip' 2>/dev/null || install_apt_packages python3-venv
        print_heading "Installing $requirements into .tools/$1"
        python3 -m venv "$prefix"
        "$prefix/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$requirements"
        cp "$requirements" "$prefix/requirements.txt"
    fi
    PATH=$prefix/bin:$PATH
}

# install_conda_tools NAME PACKAGES  syncs .tools/NAME from conda-forge and adds it to PATH.
install_conda_tools() {
    local prefix=$PWD/.tools/$1 packages=$2
    if ! cmp -s "$packages" "$prefix/packages.txt"; then
        if ! command -v micromamba >/dev/null; then
            echo "micromamba is required to install the conda-forge packages in $packages." >&2
            return 1
        fi
        print_heading "Installing $packages into .tools/$1"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge --file "$packages"
        cp "$packages" "$prefix/packages.txt"
    fi
    PATH=$prefix/bin:$PATH
}

# install_node_tools NAME PACKAGE_JSON  syncs .tools/NAME from npm and adds it to PATH.
install_node_tools() {
    local prefix=$PWD/.tools/$1 manifest=$2
    if ! cmp -s "$manifest" "$prefix/installed.json"; then
        if ! command -v npm >/dev/null; then
            echo "Node.js 26 or later, with npm, is required to install the packages in $manifest." >&2
            return 1
        fi
        print_heading "Installing $manifest into .tools/$1"
        install -D -m 644 "$manifest" "$prefix/package.json"
        npm install --prefix "$prefix" --engine-strict --no-package-lock --no-audit --no-fund --loglevel error
        cp "$manifest" "$prefix/installed.json"
    fi
    PATH=$prefix/node_modules/.bin:$PATH
}
