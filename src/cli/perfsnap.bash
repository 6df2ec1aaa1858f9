# shellcheck shell=bash
# Bash completion for perfsnap. Verbs, options and events come from the program itself.

_perfsnap_verbs() {
    "$1" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p'
}

# _perfsnap_options PROGRAM [VERB]
_perfsnap_options() {
    "$@" --help 2>/dev/null | grep -E '^ +-' | grep -oE -- '--[a-z][a-z-]*'
    echo --help
}

# _perfsnap_choices PROGRAM VERB OPTION: from `--option a|b|c` or `--option X  a, b, c` in the help.
_perfsnap_choices() {
    "$1" "$2" --help 2>/dev/null | grep -E -- "^ +(-., )?$3[ ,]" | sed 's/ ([^)]*)//g' |
        grep -oE '\b[a-z]+(\|[a-z]+)+|  [a-z]+(, [a-z]+)+$' | tr '|,' '  '
}

# _perfsnap_events PROGRAM START
_perfsnap_events() {
    "$1" events -- "$2" 2>/dev/null | awk 'NR > 1 { print $1 }'
}

# Completes the last name of a comma list.
_perfsnap_complete_event() {
    local start=${cur##*,}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$start"}" -W "$(_perfsnap_events "$1" "$start")" -- "$start")
    __ltrim_colon_completions "$cur"
}

_perfsnap_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_perfsnap() {
    local cur prev words cword verb='' choices i
    _init_completion -s -n : || return

    for ((i = 1; i < cword; i++)); do
        case ${words[i]} in
        --) _command_offset $((i + 1)) && return ;;
        --socket) ((i++)) ;;
        -* | help) ;;
        *) verb=${verb:-${words[i]}} ;;
        esac
    done

    case $prev in
    -e | --event) _perfsnap_complete_event "$1" && return ;;
    -p | --pid) _pids && return ;;
    --comm) _pnames && return ;;
    --uid) _perfsnap_offer "$(compgen -u)" && return ;;
    --tid | --thread | --focus | --ignore | --module | --callers | --callees) return ;;
    --socket) _filedir && return ;;
    --history) _filedir -d && return ;;
    esac

    if [[ $prev == -* && $verb ]] && choices=$(_perfsnap_choices "$1" "$verb" "$prev") && [[ $choices ]]; then
        _perfsnap_offer "$choices"
    elif [[ $cur == -* ]]; then
        _perfsnap_offer "$(_perfsnap_options "$1" ${verb:+"$verb"})"
    elif [[ ! $verb ]]; then
        _perfsnap_offer "$(_perfsnap_verbs "$1")"
    elif [[ $verb == events ]]; then
        _perfsnap_complete_event "$1"
    else
        _filedir
    fi
}

complete -F _perfsnap perfsnap
