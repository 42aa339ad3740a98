# Completion of ptop for bash-completion.
# shellcheck shell=bash

_ptop_flags() {
    local grouping='--global --per-node --per-socket --per-die --per-cluster --per-cache --per-core
        -A --per-cpu --per-thread'
    local measuring='-a --all-cpus -p --pid -t --tid -u --uid -C --cpu -G --cgroup
        -e --event -F --freq -c --count -g --call-graph --off-cpu
        --no-bpf --no-inherit --no-inline --no-interpreters --no-signals
        --counters -M --metrics --pmu-events -d --delay --symfs --debuginfod'

    echo -h --help -V --version
    [[ $1 == record ]] || echo --json
    case $1 in
    record) echo "$measuring" --per-thread --keep --max-size ;;
    list) echo --available -M --metrics --pmu-events --sysroot ;;
    topology) echo --sysroot "$grouping" ;;
    lookup) echo --symfs --debuginfod --no-demangle ;;
    maps) echo --symfs --debuginfod ;;
    *)
        echo "$measuring" "$grouping" -i --input \
            -s --sort --comms --dsos --symbols -K --hide-kernel -U --hide-user -E --entries \
            -n --iterations --window --since --until \
            -b --stdio --format -o --output --summary --cmdlines \
            --no-demangle
        ;;
    esac
}

# The names of one kind, "event" or "metric", that work here.
_ptop_names() {
    "${words[0]}" list --available --json 2>/dev/null |
        sed -n "s/^{\"kind\": *\"$1\", *\"name\": *\"\([^\"]*\)\".*/\1/p"
}

# Offers the lines of standard input for the last item of a list with commas. The lines are only
# compared, never expanded, since any user can name a process or a cgroup.
_ptop_offer() {
    local last=${cur##*,} line

    while IFS= read -r line; do
        [[ $line == "$last"* ]] && COMPREPLY+=("${cur%"$last"}$(printf %q "$line")")
    done
    __ltrim_colon_completions "$cur"
}

_ptop_offer_words() {
    _ptop_offer < <(printf '%s\n' "$@")
}

# Fails unless the previous word is a flag that takes a value.
_ptop_value() {
    case $prev in
    -p | --pid) _ptop_offer < <(ps -e -o pid= | tr -d ' ') ;;
    -t | --tid) _ptop_offer < <(ps -eL -o tid= | tr -d ' ') ;;
    -u | --uid) _ptop_offer < <(compgen -u) ;;
    -G | --cgroup) _ptop_offer < <(find /sys/fs/cgroup -mindepth 1 -type d -printf '%P\n') ;;
    --comms) _ptop_offer < <(ps -e -o comm=) ;;
    -e | --event | --counters) _ptop_offer < <(_ptop_names event) ;;
    -M | --metrics) _ptop_offer < <(_ptop_names metric) ;;
    -i | --input | -o | --output | --pmu-events) _filedir ;;
    --symfs | --sysroot) _filedir -d ;;
    --call-graph) _ptop_offer_words fp dwarf ;;
    --format) _ptop_offer_words text json csv folded pprof svg ptop ;;
    --window) _ptop_offer_words 1 5 30 all ;;
    --since | --until) _ptop_offer_words yesterday today now ;;
    -s | --sort)
        _ptop_offer_words dso symbol function comm cmdline pid tid cpu core socket node cgroup srcline \
            symbol_daddr dcacheline reason waker caller waker_caller
        ;;
    -C | --cpu | -F | --freq | -c | --count | --dsos | --symbols | -E | --entries) ;;
    -d | --delay | -n | --iterations | --keep | --max-size) ;;
    *) return 1 ;;
    esac 2>/dev/null
    return 0
}

_ptop() {
    local cur prev words cword i
    # shellcheck disable=SC2034 # _init_completion sets it
    local split

    _init_completion -s -n : || return
    for ((i = 1; i < cword; i++)); do
        if [[ ${words[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    _ptop_value && return
    if [[ $cur == -* ]]; then
        _ptop_offer < <(_ptop_flags "${words[1]}" | tr -s ' ' '\n')
    elif ((cword == 1)); then
        _ptop_offer_words record list topology lookup maps
    elif [[ ${words[1]} == record ]]; then
        _filedir -d
    elif [[ ${words[1]} == list ]]; then
        _ptop_offer < <(_ptop_names event; _ptop_names metric)
    elif [[ ${words[1]} == maps ]]; then
        _pids
    elif [[ ${words[1]} == lookup ]]; then
        _filedir
        _ptop_offer_words kernel
    fi
}

complete -F _ptop ptop
