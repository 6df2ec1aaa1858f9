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

# is_like ID: whether this is that distribution, or one derived from it.
is_like() {
    grep -Eqs "^ID(_LIKE)?=.*\<$1\>" /etc/os-release
}

# is_present SIGN: as scripts/packages/elsewhere writes it.
is_present() {
    case $1 in
    command:*) type -P "${1#*:}" ;;
    module:*) pkg-config --exists "${1#*:}" ;;
    file:*) [[ $(gcc -print-file-name="${1#*:}") == /* ]] ;;
    esac &>/dev/null
}

# advise_packages: says how to install what the build lacks, and fails if it cannot do without.
advise_packages() {
    local column=0 command="install what Debian calls" row needed=false names=()
    if is_like fedora || is_like rhel; then
        column=2 command="sudo dnf install"
    elif is_like suse; then
        column=3 command="sudo zypper install"
    elif is_like arch; then
        column=4 command="sudo pacman -S --needed"
    fi
    while read -ra row; do
        is_present "${row[1]}" && continue
        [[ " ${names[*]} " == *" ${row[column]} "* ]] || names+=("${row[column]}")
        [ "${row[5]:-}" = optional ] || needed=true
    done < <(grep -v -e '^#' -e '^$' scripts/packages/elsewhere)
    [ ${#names[@]} -gt 0 ] || return 0

    ! is_like rhel || echo "Some packages are in the repositories CRB and EPEL." >&2
    ! $needed || fail "packages are missing; run this again after:"$'\n'"  $command ${names[*]}"
    echo "Going on without some optional packages. To have them:"$'\n'"  $command ${names[*]}" >&2
}

# install_packages LIST...: adds what is missing, and never removes a package to make room.
# Only Debian's and Ubuntu's are installed; elsewhere they are named.
install_packages() {
    if ! is_like debian && ! is_like ubuntu; then
        advise_packages
        [[ $* != *test* ]] || echo "The tests also need what scripts/packages/test lists." >&2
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
