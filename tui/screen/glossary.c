#include "tui/screen/glossary.h"

#include "core/base/text.h"

static const struct glossary_entry column_terms[] = {
	/* Figures of samples. */
	{ "share", "part of the scope's work; idle is left out" },
	{ "CPU%", "as in top: 100 is one CPU" },
	{ "wait%", "100 is one thread that waits all the time" },
	{ "events/s", "events a second" },
	{ "bytes/s", "memory that it took and kept, a second" },
	{ "children", "share, with all that it calls" },
	{ "change", "since the baseline: in CPU%, wait% or events/s; in share if marked %" },
	{ "before", "at the baseline" },
	{ "trend", "the last ten refreshes, or the window" },
	{ "hottest", "its heaviest function" },
	{ "waits in", "the function in which it waits most" },

	/* Code and data. */
	{ "symbol", "the compiled function" },
	{ "function", "the innermost source function, inlined or not" },
	{ "DSO", "the program, library or package" },
	{ "symbols from", "where its names came from: dynsym has only exported ones" },
	{ "source line", "file and line; ??:0 if unknown" },
	{ "variable", "the data that was touched" },
	{ "cache line", "the address that was touched, rounded down" },
	{ "level", ". user memory, s a shared file, k the kernel, X unknown" },

	/* Tasks and cgroups. */
	{ "command", "a thread's name; a process's command line" },
	{ "command line", "the process's arguments" },
	{ "process", "the process's name" },
	{ "pid", "the process's id" },
	{ "tid", "the thread's id" },
	{ "user", "who runs it" },
	{ "S", "state: R runs, S sleeps, D cannot be woken, T stopped, Z X exited" },
	{ "memory", "a process's resident set; a cgroup's usage" },
	{ "grow/s", "memory gained a second, while that is steady" },
	{ "runq%", "time spent waiting for a CPU: 100 is one thread" },
	{ "disk/s", "bytes read from and written to storage" },
	{ "cgroup", "its control group, or its container's id" },
	{ "quota", "the CPUs that it may use" },
	{ "throttled", "the time for which its quota held it back" },
	{ "limit", "the memory that it may use" },

	/* Waits. */
	{ "reason", "what it waits for" },
	{ "woken by", "what ends most of it: a thread, an interrupt, or a lock's releaser" },
	{ "caller", "the innermost function of the program's own code" },
	{ "waker's caller", "the same function of the thread that ended the wait" },
	{ "waits/s", "waits a second; one in progress counts once" },
	{ "longest", "the longest wait, with all of one in progress" },

	/* Counters. A metric has its own description. */
	{ "global", "the whole machine" },
	{ "node", "a NUMA node" },
	{ "socket", "a processor package" },
	{ "die", "a die of a socket" },
	{ "cluster", "a cluster of cores" },
	{ "cache", "CPUs that share a cache" },
	{ "core", "S0-D0-C1 is socket 0, die 0, core 1" },
	{ "CPU", "a hardware thread" },
	{ "thread", "its name and id" },
	{ "cs/s", "context switches a second" },
	{ "mig/s", "moves to another CPU a second" },
	{ "flt/s", "page faults a second" },

	/* Annotations. */
	{ "inlined", "share of the code that was inlined at this line" },
	{ "callees", "share of what this line calls" },
	{ "address", "as objdump prints it" },
	{ "line", "its number in the file" },
	{ "instruction", "the machine code" },
	{ "source", "the source code, or its file and line" },

	/* The list of events. */
	{ "sample", "marked if it is sampled" },
	{ "count", "marked if it is among the counters" },
	{ "name", "as for -e or -M" },
	{ "kind", "the family that it is of" },
	{ "description", "what it measures" },
	{},
};

const struct glossary_entry header_terms[] = {
	{ "load", "tasks that run, queue or cannot be woken, over a minute" },
	{ "mem", "memory that is not available, of the total" },
	{ "swap", "swap in use, of the total" },
	{ "stalled", "time in which some task waited for a CPU, for memory or for I/O" },
	{ "iowait", "CPUs' time idle while a task waits for I/O" },
	{ "steal", "CPUs' time taken by the hypervisor" },
	{ "irq", "CPUs' time in interrupts" },
	{ "(+2)", "the change since the baseline" },
	{ "Hz", "samples a second on each CPU" },
	{ "last, all", "the window: the time that the figures cover" },
	{ "until", "when they end, if that is not now" },
	{ "not recorded", "the part of the window that lies in gaps" },
	{ "FOLLOWING", "the end of a folder that is still being written" },
	{ "STREAM", "live, from another ptop through a pipe" },
	{ "STALLED", "the pipe is open, and nothing comes" },
	{ "measured", "the part of the window that has samples" },
	{ "lost", "samples that found the buffer full" },
	{ "throttled", "times that the kernel paused sampling" },
	{ "~multiplexed", "the event takes turns on the PMU" },
	{ "stacks cut", "those that could not be followed to the end" },
	{ "any version", "the DSO stands for its other builds too" },
	{ "x: 2 more", "findings besides the worst" },
	{},
};

const struct glossary_entry timeline_terms[] = {
	{ "height", "the load, against its peak" },
	{ "red", "a finding, which begins where the ground is red; with no colours, its sign" },
	{ "slashes", "a gap: nothing was recorded" },
	{ "dark, inverse", "the window" },
	{ "green", "the baseline; else underlined" },
	{ "a click", "goes there" },
	{},
};

const struct glossary_entry cell_terms[] = {
	{ "-", "not measured" },
	{ "~", "an estimate: counted for a part of the time, or a total divided among CPUs" },
	{ "more", "the rows that do not fit, summed" },
	{ "above, below", "rows that are out of sight" },
	{ "new, gone", "since the baseline" },
	{ "(inlined) (i)", "the compiler put the function's code into its caller" },
	{ "fn@0x40b0", "a function with no name, by its address" },
	{ "[unknown]", "code in no known mapping" },
	{ "[unsampled]", "time that was counted and got no sample" },
	{ "[jit]", "generated code" },
	{ "swapper", "the kernel, on a CPU with no task" },
	{ "did not wake", "in the waits: threads that slept through the window" },
	{ "short-lived", "processes of one name that soon exited, summed" },
	{},
};

const struct glossary_entry reason_terms[] = {
	{ "run queue", "a CPU that others hold" },
	{ "throttled", "its cgroup's next quota of CPU time" },
	{ "lock", "a mutex, condition variable, file lock or kernel lock" },
	{ "gil", "Python's global interpreter lock" },
	{ "disk", "storage: a read, a page, fsync" },
	{ "network", "a socket" },
	{ "poll", "any of several files: poll, select, epoll" },
	{ "pipe", "a pipe or FIFO" },
	{ "sleep", "time to pass, or a signal" },
	{ "child", "a child's exit" },
	{ "other", "anything else: the symbol says what" },
	{},
};

const struct glossary_entry flame_terms[] = {
	{ "a box", "a function, below its caller, as wide as its share" },
	{ "self", "its share, less all that it calls" },
	{ "folded", "a chain of calls that hardly branches" },
	{ "matches", "the share of what / found" },
	{},
};

const struct glossary_entry finding_terms[] = {
	{ "ended", "it is over, and stays a while to be read" },
	{ "over 30 s", "true of the window, and not of its last seconds" },
	{ "03:12:44", "when a process was killed" },
	{},
};

const char *term_meaning(const struct glossary_entry *terms, const char *word)
{
	while (terms->word && !text_equal(terms->word, word))
		terms++;
	return terms->meaning;
}

static const char *counter_meaning(const struct screen_options *options, const char *title)
{
	size_t count = 0;
	const struct stat_column *stat =
		options->selection ? selection_columns(options->selection, &count) : NULL;

	for (; count--; stat++)
		if (text_equal(stat->title, title))
			return stat->description
				       ?: stat->metric ? "a metric: `ptop list` has its formula"
						       : "that event's count a second";
	return NULL;
}

const char *column_meaning(const struct screen_options *options, const char *title)
{
	return term_meaning(column_terms, title) ?: counter_meaning(options, title);
}
