# shellcheck shell=bash
# What the scripts share. They run in the project's top folder.

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if [ "$EUID" -eq 0 ]; then
        "$@"
    elif type -P sudo >/dev/null; then
        sudo "$@"
    else
        fail "only root may run \"$*\", and there is no sudo; run this script as root"
    fi
}

# missing_packages LIST...: those of scripts/packages/LIST that the machine lacks.
missing_packages() {
    local installed package command
    installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
    grep -hv -e '^#' -e '^$' "${@/#/scripts/packages/}" | while read -r package command; do
        grep -qxF "installed $package" <<<"$installed" || type -P "$command" >/dev/null ||
            echo "$package"
    done
}

# install_packages LIST...: adds what is missing, and never removes a package to make room.
install_packages() {
    if ! type -P apt-get >/dev/null; then
        echo "This is not Debian: install the equivalents of ${*/#/scripts/packages/} yourself." >&2
        return
    fi
    local missing pause apt=(apt-get --quiet=2 -o DPkg::Lock::Timeout=600 -o Acquire::Retries=3)
    mapfile -t missing < <(missing_packages "$@")
    [ ${#missing[@]} -gt 0 ] || return 0

    echo "Installing ${missing[*]}"
    local install=("${apt[@]}" install --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 "${missing[@]}")
    # apt's own retries are over within seconds, which an outage may outlast.
    for pause in 5 20 ''; do
        as_root "${apt[@]}" update || echo "Going on with the package lists at hand." >&2
        as_root "${install[@]}" --download-only </dev/null >/dev/null && break
        [ -n "$pause" ] || fail "cannot fetch the packages; check apt's sources and the network"
        echo "Trying again in $pause s." >&2
        sleep "$pause"
    done
    as_root env DEBIAN_FRONTEND=noninteractive "${install[@]}" </dev/null >/dev/null
}

# configure FOLDER [MESON-OPTION]...: sets a build folder up, unless that was done before.
configure() {
    local output
    [ -f "$1/build.ninja" ] || output=$(meson setup "$@" 2>&1) || fail "$output"
}
