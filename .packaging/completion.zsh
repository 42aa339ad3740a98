#compdef ptop

# The names of one kind, "event" or "metric", that work here.
_ptop_names() {
  local kind=${argv[-1]} expl
  local -a names=(${(f)"$(_call_program names $ptop list --available --json 2>/dev/null |
    sed -n "s/^{\"kind\": *\"$kind\", *\"name\": *\"\([^\"]*\)\".*/\1/p")"})

  _wanted names expl $kind compadd "${(@)argv[1,-2]}" -a names
}

_ptop_events() { _ptop_names "$@" event }
_ptop_metrics() { _ptop_names "$@" metric }

_ptop() {
  local ptop=$words[1]
  local -a common=(
    '(- : *)'{-h,--help}'[show the help]'
    '(- : *)'{-V,--version}'[show the version]'
    '--json[one JSON object a line]'
  )
  local -a grouping=(
    + '(grouping)'
    '--global[one row for all CPUs]'
    '--per-node[a row for each NUMA node]'
    '--per-socket[a row for each socket]'
    '--per-die[a row for each die]'
    '--per-cluster[a row for each cluster of cores]'
    '--per-cache[a row for each last-level cache]'
    '--per-core[a row for each core]'
    {-A,--per-cpu}'[a row for each CPU]'
    '--per-thread[a row for each thread]'
  )
  local -a symbols=(
    '--symfs=[look for binaries and debug files under this root too]:root:_files -/'
    '--debuginfod[fetch debug files from DEBUGINFOD_URLS]'
  )
  local -a metrics=(
    '*'{-M+,--metrics=}'[show or define a metric]:metric:_ptop_metrics'
    '*--pmu-events=[vendor events and metrics, in the JSON of perf]:file:_files'
  )
  local mangled='--no-demangle[show C++ and Rust names as linked]'
  local sysroot='--sysroot=[read a copy of the /sys of another machine]:root:_files -/'
  local keys='dso symbol comm pid tid cpu core socket node cgroup srcline symbol_daddr dcacheline'
  local -a profile=(
    {-a,--all-cpus}'[the whole system, also while a command runs]'
    '*'{-p+,--pid=}'[these processes]:pid:_sequence _pids'
    '*'{-t+,--tid=}'[these threads]:thread ids: '
    {-u+,--uid=}'[the processes of this user]:user:_users'
    {-C+,--cpu=}'[these CPUs]:CPUs, as in 0-3,8: '
    {-G+,--cgroup=}'[this cgroup and those below it]:cgroup:_path_files -/ -W /sys/fs/cgroup'
    {-i+,--input=}'[a recording made by perf]:recording:_files'
    '*'{-e+,--event=}'[sample these events]:event:_sequence _ptop_events'
    {-F+,--freq=}'[samples a second]:Hz: '
    {-c+,--count=}'[one sample for so many events]:period: '
    '-g[call stacks, with or without frame pointers]'
    '--call-graph=[call stacks by that method]:method:(fp dwarf)'
    '--off-cpu[time spent blocked or waiting for a CPU]'
    '*--counters=[count these events too]:event:_sequence _ptop_events'
    {-s+,--sort=}"[what a row is]:key:_sequence compadd - $keys reason waker"
    '*--comms=[only these commands]:command:_sequence _process_names -a'
    '*--dsos=[only these DSOs]:names: '
    '*--symbols=[only these functions]:names: '
    {-K,--hide-kernel}'[leave out the kernel]'
    {-U,--hide-user}'[leave out user space]'
    {-E+,--entries=}'[only the heaviest rows]:rows: '
    {-d+,--delay=}'[time between refreshes]:seconds: '
    {-n+,--iterations=}'[exit after so many refreshes]:refreshes: '
    '--window=[how much time the screen sums]:seconds:(1 5 30 all)'
    {-b,--stdio}'[text, with no screen]'
    '--format=[what to write]:format:(text json csv folded pprof)'
    {-o+,--output=}'[write to this file]:file:_files'
    '--summary[one report for the whole run]'
    '1:command:(list topology lookup maps)'
  )
  local dashes=${words[(i)--]} command=$words[2]

  if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
  fi
  if (( CURRENT == 2 )) || [[ $command != (list|topology|lookup|maps) ]]; then
    _arguments -s $common $profile $metrics $symbols $mangled $grouping
    return
  fi
  shift words
  (( CURRENT-- ))
  case $command in
    list) _arguments -s $common $metrics $sysroot '--available[only what works here]' \
      '*:name:{_ptop_events; _ptop_metrics}' ;;
    topology) _arguments -s $common $sysroot $grouping ;;
    lookup) _arguments -s $common $symbols $mangled '1:file:{compadd kernel; _files}' \
      '*:name or address: ' ;;
    maps) _arguments -s $common $symbols '1:pid:_pids' ;;
  esac
}

_ptop "$@"
