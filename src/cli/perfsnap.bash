# shellcheck shell=bash
# Bash completion for perfsnap and perfsnapd. Verbs, options, their values and events come from the
# programs themselves. The functions share `cur`, `prev` and `help`, which is the --help that applies.

_perfsnap_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Completes the last name of a comma list.
_perfsnap_offer_in_list() {
    local start=${cur##*,}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$start"}" -W "$1" -- "$start")
    __ltrim_colon_completions "$cur"
}

# _perfsnap_offer_events PROGRAM
_perfsnap_offer_events() {
    _perfsnap_offer_in_list "$("$1" events -- "${cur##*,}" 2>/dev/null | awk 'NR > 1 { print $1 }')"
}

_perfsnap_options() {
    sed -nE 's/^ {2,6}(-., )?(--[a-z][a-z-]*).*/\2/p' <<<"$help"
}

# What follows the option `prev` in the help, if it takes a value: the value's name and the description.
_perfsnap_value_help() {
    [[ $prev =~ ^--?[a-zA-Z][a-z-]*$ ]] &&
        sed -nE "s/^ {2,6}((-., )?$prev|$prev, --[a-z-]+) ([^ ])/\3/p" <<<"$help"
}

# _perfsnap_choices TEXT: from `a|b|c`, or from a description that starts `a, b or c` or `of a, b and c`.
_perfsnap_choices() {
    sed -E 's/ \([^)]*\)//g; s/;? (or|and) /, /g; s/  of /  /' <<<"$1" |
        grep -oE '\b[a-z]+(\|[a-z]+)+|  [a-z]+(, [a-z]+)+$' | tr '|,' '  '
}

# _perfsnap_offer_value PROGRAM: fails if `prev` takes no value. PROGRAM lists the events.
_perfsnap_offer_value() {
    local value
    value=$(_perfsnap_value_help) && [[ $value ]] || return

    case "$prev ${value%% *}" in
    '-e '* | '--event '*) _perfsnap_offer_events "$1" ;;
    '--runtimes '*) _perfsnap_offer_in_list "$(_perfsnap_choices "$value") all" ;;
    '--comm '*) _pnames ;;
    '--uid '*) _perfsnap_offer "$(compgen -u)" ;;
    '--unit '*) _perfsnap_offer "$(systemctl list-units --plain --no-legend --type=service,scope,slice 2>/dev/null | awk '{ print $1 }')" ;;
    *' GROUP') _perfsnap_offer "$(compgen -g)" ;;
    *' PID') _pids ;;
    *' TIME') _perfsnap_offer 'now today yesterday' ;;
    *' DIR') _filedir -d ;;
    *' FILE' | '--socket '* | '--before '* | '--after '*) _filedir ;;
    *) _perfsnap_offer "$(_perfsnap_choices "$value")" ;;
    esac
    return 0
}

_perfsnap() {
    local cur prev words cword verb='' help i
    _init_completion -s -n : || return

    for ((i = 1; i < cword; i++)); do
        case ${words[i]} in
        --) [[ $verb == record || $verb == stat ]] && _command_offset $((i + 1)) && return ;;
        --socket) ((i++)) ;;
        -* | help) ;;
        *) verb=${verb:-${words[i]}} ;;
        esac
    done
    help=$("$1" ${verb:+"$verb"} --help 2>/dev/null)$'\n  --socket PATH\n  --help'

    _perfsnap_offer_value "$1" && return
    if [[ $cur == -* ]]; then
        _perfsnap_offer "$(_perfsnap_options)"
        return
    fi
    case $verb in
    '') _perfsnap_offer "$(sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' <<<"$help")" ;;
    events) _perfsnap_offer_events "$1" ;;
    enable | disable) _perfsnap_offer all ;;
    *) [[ ${help%%$'\n\n'*} =~ FOLDER|SELECTION|COMMAND|FILE\ FILE ]] && _filedir ;;
    esac
}

_perfsnapd() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword help
    _init_completion -s -n : || return

    help=$("$1" --help 2>/dev/null)
    _perfsnap_offer_value perfsnap || _perfsnap_offer "$(_perfsnap_options)"
}

complete -F _perfsnap perfsnap
complete -F _perfsnapd perfsnapd
