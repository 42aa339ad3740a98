#include "tui/cli/options.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/timestamp.h"
#include "tui/cli/input_flags.h"
#include "tui/cli/option_values.h"
#include "tui/cli/usage.h"

#include <limits.h>

enum {
	OPTION_NO_INHERIT = 0x100,
	OPTION_NO_BPF,
	OPTION_NO_SIGNALS,
	OPTION_CALL_GRAPH,
	OPTION_NO_INLINE,
	OPTION_NO_INTERPRETERS,
	OPTION_OFF_CPU,
	OPTION_COUNTERS,
	OPTION_PMU_EVENTS,
	OPTION_COMMS,
	OPTION_DSOS,
	OPTION_SYMBOLS,
	OPTION_WINDOW,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_JSON,
	OPTION_FORMAT,
	OPTION_SUMMARY,
	OPTION_CMDLINES,
	OPTION_SYMFS,
	OPTION_DEBUGINFOD,
	OPTION_NO_DEMANGLE,
};

#define FLAG(name, key, value, help)                                                               \
	{                                                                                          \
		name, key, value, 0, help, 0                                                       \
	}
#define SECTION(title, place)                                                                      \
	{                                                                                          \
		.doc = (title), .group = (place)                                                   \
	}

const struct argp_option options_flags[] = {
	SECTION("Target (they combine; threads and children are taken in):", 1),
	FLAG("all-cpus", 'a', NULL, "The whole system, also while a command runs"),
	FLAG("pid", 'p', "PID,...", "These processes"),
	FLAG("tid", 't', "TID,...", "These threads"),
	FLAG("uid", 'u', "USER", "This user's processes"),
	FLAG("cpu", 'C', "CPUS", "These CPUs, as in 0-3,8"),
	FLAG("cgroup", 'G', "CGROUP", "This cgroup and those below it"),
	FLAG("no-inherit", OPTION_NO_INHERIT, NULL,
	     "Leave out the children of -p, -t or the command"),
	FLAG("input", 'i', "FILE|DIR|-", "A .ptop file, a recorder's folder or a perf.data"),

	SECTION("Sampling:", 2),
	FLAG("event", 'e', "EVENT,...",
	     "Sample these (default: cycles, else cpu-clock); kept-memory finds leaks"),
	FLAG("freq", 'F', "HZ", "Samples a second (default: 499, fewer on large machines)"),
	FLAG("count", 'c', "PERIOD", "One sample for so many events"),
	FLAG(NULL, 'g', NULL, "Call stacks, with or without frame pointers"),
	FLAG("call-graph", OPTION_CALL_GRAPH, "fp|dwarf", "Call stacks by that method"),
	FLAG("no-inline", OPTION_NO_INLINE, NULL, "Leave inlined functions out of stacks"),
	FLAG("no-interpreters", OPTION_NO_INTERPRETERS, NULL,
	     "Native code only: no Python, Java or JavaScript"),
	FLAG("off-cpu", OPTION_OFF_CPU, NULL, "Time spent blocked or waiting for a CPU"),
	FLAG("no-bpf", OPTION_NO_BPF, NULL, "Load no BPF program"),
	FLAG("no-signals", OPTION_NO_SIGNALS, NULL, "Read no load, memory or limits: no findings"),

	SECTION("Counters:", 3),
	FLAG("counters", OPTION_COUNTERS, "EVENT,...", "Count these too"),
	FLAG("metrics", 'M', "NAME[=EXPR]", "Show or define a metric; repeatable"),
	FLAG("pmu-events", OPTION_PMU_EVENTS, "FILE|DIR",
	     "Vendor events and metrics, in perf's JSON"),

	SECTION("Grouping of counters:", GROUPING_SECTION),

	SECTION("Rows:", 5),
	FLAG("sort", 's', "KEY,...", "What a row is (default: dso,symbol); also sym"),
	FLAG("comms", OPTION_COMMS, "NAME,...", "Only these commands"),
	FLAG("dsos", OPTION_DSOS, "NAME,...", "Only these DSOs"),
	FLAG("symbols", OPTION_SYMBOLS, "NAME,...", "Only these functions"),
	FLAG("hide-kernel", 'K', NULL, "Leave out the kernel"),
	FLAG("hide-user", 'U', NULL, "Leave out user space"),
	FLAG("entries", 'E', "ROWS", "Only the heaviest rows"),

	SECTION("Time:", 6),
	FLAG("delay", 'd', "SECONDS", "Between refreshes (default: 1); with -i, a step"),
	FLAG("iterations", 'n', "N", "Exit after so many refreshes or steps"),
	FLAG("window", OPTION_WINDOW, "SECONDS",
	     "How much time the screen sums (default: 5); with -i, how much of the end is reported"),
	FLAG("since", OPTION_SINCE, "TIME", "With -i: from 03:00, 'yesterday 23:50', -2h"),
	FLAG("until", OPTION_UNTIL, "TIME", "With -i: up to '2026-12-31 03:10', @1767165000"),

	SECTION("Output:", 7),
	FLAG("stdio", 'b', NULL, "Reports, with no screen; the default for a pipe"),
	FLAG("json", OPTION_JSON, NULL, "One JSON object a line"),
	FLAG("format", OPTION_FORMAT, "FORMAT", "text, json, csv, folded, pprof, svg or ptop"),
	FLAG("output", 'o', "FILE", "Write to this file, in its extension's format"),
	FLAG("summary", OPTION_SUMMARY, NULL, "One report for the whole run, when it ends"),
	FLAG("cmdlines", OPTION_CMDLINES, NULL, "Keep commands' arguments in a .ptop file"),

	SECTION("Symbols:", 8),
	FLAG("symfs", OPTION_SYMFS, "DIR", "Look for binaries and debug files under this root too"),
	FLAG("debuginfod", OPTION_DEBUGINFOD, NULL, "Fetch debug files from DEBUGINFOD_URLS"),
	FLAG("no-demangle", OPTION_NO_DEMANGLE, NULL, "Show C++ and Rust names as linked"),
	{},
};

static bool parse_target(struct options *options, int key, char *text)
{
	struct error error;

	switch (key) {
	case 'a':
		options->whole_system = true;
		return true;
	case 'p':
		while (text)
			array_push(&options->pids, value_next_id("-p", &text));
		return true;
	case 't':
		while (text)
			array_push(&options->tids, value_next_id("-t", &text));
		return true;
	case 'u':
		options->uid = value_user(options->user = text);
		return true;
	case 'C':
		if (!cpuset_parse(&options->cpus, text, &error))
			exit(usage_report(&error));
		if (!cpuset_count(&options->cpus))
			usage_fail("-C '%.100s' names no CPU; try -C 0-3,8", text);
		options->scope.cpus = &options->cpus;
		return true;
	case 'G':
		options->cgroup = text;
		return true;
	case OPTION_NO_INHERIT:
		options->no_inherit = true;
		return true;
	case 'i':
		options->recording = text;
		return true;
	default:
		return false;
	}
}

static bool parse_capture(struct options *options, int key, const char *text)
{
	switch (key) {
	case 'e':
		array_push(&options->events.all, text);
		return true;
	case 'F':
		options->capture.rate.frequency = value_count("-F", text, INT_MAX, "499");
		return true;
	case 'c':
		options->capture.rate.period = value_count("-c", text, INT64_MAX, "100000");
		return true;
	case 'g':
		options->capture.stacks = options->capture.stacks ?: STACKS_DWARF;
		options->stacks_flag = options->stacks_flag ?: "-g";
		return true;
	case OPTION_CALL_GRAPH:
		options->capture.stacks = value_stack_mode(text);
		options->stacks_flag = "--call-graph";
		return true;
	case OPTION_NO_INLINE:
		options->no_inline = true;
		return true;
	case OPTION_OFF_CPU:
		options->capture.off_cpu = true;
		return true;
	case OPTION_NO_INTERPRETERS:
		options->no_interpreters = true;
		return true;
	case OPTION_NO_SIGNALS:
		options->no_signals = true;
		return true;
	case OPTION_NO_BPF:
		options->no_bpf = true;
		return true;
	case OPTION_COUNTERS:
		array_push(&options->counters.all, text);
		return true;
	case 'M':
		array_push(&options->metrics.all, text);
		return true;
	case OPTION_PMU_EVENTS:
		array_push(&options->vendor_files.all, text);
		return true;
	default:
		return false;
	}
}

static const struct stringset *add_names(struct stringset *names, const char *flag,
					 const char *text)
{
	stringset_add_list(names, text);
	if (!names->texts.count)
		usage_fail("%s '%s' names nothing; give names with commas between", flag, text);
	return names;
}

static bool parse_rows(struct options *options, int key, const char *text)
{
	struct error error;

	switch (key) {
	case 's':
		if (!key_list_parse(&options->keys, text, &error))
			exit(usage_report(&error));
		return true;
	case OPTION_COMMS:
		options->scope.comms = add_names(&options->comms, "--comms", text);
		return true;
	case OPTION_DSOS:
		options->scope.dsos = add_names(&options->dsos, "--dsos", text);
		return true;
	case OPTION_SYMBOLS:
		options->scope.symbols = add_names(&options->symbols, "--symbols", text);
		return true;
	case 'K':
		options->scope.hide_kernel = true;
		return true;
	case 'U':
		options->scope.hide_user = true;
		return true;
	case 'E':
		options->row_limit = value_count("-E", text, INT_MAX, "20");
		return true;
	case OPTION_SYMFS:
		options->symfs = value_directory("--symfs", text);
		return true;
	case OPTION_DEBUGINFOD:
		options->debuginfod = true;
		return true;
	case OPTION_NO_DEMANGLE:
		options->demangle = false;
		return true;
	default:
		return false;
	}
}

static bool parse_output(struct options *options, int key, const char *text)
{
	switch (key) {
	case 'd':
		options->refresh = value_seconds("-d", text);
		options->has_delay = true;
		return true;
	case 'n':
		options->refresh_limit = value_count("-n", text, INT_MAX, "10");
		return true;
	case OPTION_WINDOW:
		options->window =
			text_equal(text, "all") ? UINT64_MAX : value_seconds("--window", text);
		return true;
	case OPTION_SINCE:
		options->since = value_time("--since", text);
		return true;
	case OPTION_UNTIL:
		options->until = value_time("--until", text);
		return true;
	case OPTION_CMDLINES:
		options->cmdlines = true;
		return true;
	case 'b':
		break;
	case OPTION_JSON:
		options->format = FORMAT_JSON;
		break;
	case OPTION_FORMAT:
		options->format = value_format(text);
		break;
	case 'o':
		options->output = text;
		break;
	case OPTION_SUMMARY:
		options->summary = true;
		break;
	default:
		return false;
	}
	options->batch = true;
	return true;
}

__attribute__((noreturn)) static void fail_on_argument(const char *text)
{
	uint64_t pid;

	if (text_to_u64(text, 10, &pid))
		usage_fail("unexpected '%s'; pids go after -p, with commas between, as in -p 80,81",
			   text);
	usage_fail(
		"unexpected '%.100s'; record, list, topology, lookup and maps come first, and a program to profile goes after --",
		text);
}

bool options_take(struct options *options, int key, char *text)
{
	return parse_target(options, key, text) || parse_capture(options, key, text) ||
	       parse_rows(options, key, text) || parse_output(options, key, text);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	struct options *options = state->input;

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = &options->grouping;
	} else if (key == ARGP_KEY_ARG) {
		if (!state->quoted)
			fail_on_argument(text);
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (!options_take(options, key, text)) {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void check_span(const struct options *options)
{
	const uint64_t since = options->since, until = options->until;

	if ((since || until) && !options->recording)
		usage_fail("'%s' chooses a part of a recording; give one with -i",
			   since ? "--since" : "--until");
	if (until && since >= until)
		usage_fail(
			"'--since' (%s) is not before --until (%s); a time with no date is today's, so for last night write 'yesterday 23:50'",
			timestamp_text(since).text, timestamp_text(until).text);
}

static void check_format(const struct options *options)
{
	const enum format format = options->format;

	if ((format == FORMAT_PPROF || format == FORMAT_PTOP) && options_use_stdout(options) &&
	    isatty(STDOUT_FILENO))
		usage_fail("'--format %s' is binary; write it to a file with -o profile%s",
			   format_name(format), format_extension(format));
	if (options->cmdlines && options->batch && format != FORMAT_PTOP)
		usage_fail(
			"'--cmdlines' is for .ptop files; write one with -o FILE.ptop, or report arguments with -s cmdline");
}

static unsigned early_keys_of(const struct options *options)
{
	const unsigned stack_keys = options->no_inline ? 0 : KEY_BIT(KEY_FUNCTION);
	const unsigned if_stacks = capture_has_stacks(&options->capture) ? stack_keys : 0;

	if (options->format == FORMAT_PPROF || options->format == FORMAT_PTOP)
		return stack_keys;
	if (format_is_of_stacks(options->format))
		return if_stacks;
	return key_list_bits(&options->keys) | (options->batch ? 0 : if_stacks);
}

void options_complete(struct options *options)
{
	struct error error;

	if (options->format == FORMAT_COUNT)
		options->format = format_of_path(options->output);
	if (options->capture.rate.frequency && options->capture.rate.period)
		usage_fail("'-F' and '-c' both set the rate; give one of them");
	if (options->scope.hide_kernel && options->scope.hide_user)
		usage_fail("'-K' with '-U' would hide everything; give one of them");
	if (options->no_bpf && options->capture.off_cpu)
		usage_fail("'--off-cpu' needs BPF; leave out --no-bpf");
	if (options->no_inherit && !options->pids.count && !options->tids.count &&
	    (!options->command || options_name_target(options)))
		usage_fail("'--no-inherit' narrows -p, -t or a command; give one of them");
	options->grouping_flag = grouping_flag(options->grouping);
	/* A flame graph is of no use without stacks. Waits have them anyway. */
	if (options->format == FORMAT_SVG && !options->recording &&
	    (!options->capture.off_cpu || options->events.all.count))
		options->capture.stacks = options->capture.stacks ?: STACKS_DWARF;
	options->capture.by_thread = options->grouping == GROUP_THREAD;
	options->capture.data_addresses = key_list_bits(&options->keys) & DATA_KEYS;
	options->batch |= !isatty(STDOUT_FILENO);
	options->summary |= format_is_of_stacks(options->format) ||
			    (options->batch && options->recording && !options->has_delay &&
			     options->format != FORMAT_PTOP);
	check_span(options);
	if (options->recording)
		input_flags_check(options);
	if (options->format == FORMAT_PTOP)
		input_flags_check_stream(options);
	if (!options->recording && !options_check_wait_keys(options, &options->capture, &error))
		exit(usage_report(&error));
	/* A recording's files stay where they are. */
	options->early_keys = options->recording ? 0 : early_keys_of(options);
}

/* Appends the other sort keys to the help for -s. */
static char *filter_help(int flag, const char *text, UNUSED void *input)
{
	char *help = mem_strdup(text);

	for (enum key key = 0; flag == 's' && key < KEY_COUNT; key++)
		if (!key_table[key].internal && key != KEY_DSO && key != KEY_SYMBOL) {
			autofree char *shorter = help;

			help = mem_printf("%s %s", shorter, key_table[key].name);
		}
	return help;
}

void options_init(struct options *options)
{
	*options = (struct options){
		.uid = NO_ID,
		.grouping = GROUPING_COUNT,
		.refresh = SECOND,
		.format = FORMAT_COUNT, /* until one is given */
		.demangle = true,
	};
}

void options_parse(struct options *options, int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ .argp = &grouping_options },
		{},
	};
	static const struct argp argp = {
		options_flags,
		parse,
		"[-- COMMAND [ARGS]]",
		"A live profiler: counters, the hottest symbols, and the DSOs that hold them.\v"
		"Commands, each with its own --help:\n"
		"  ptop record DIR              record unattended, for ptop -i DIR\n"
		"  ptop list [NAME|GLOB...]     events and metrics, and which work here\n"
		"  ptop topology                sockets, cores and their CPUs\n"
		"  ptop lookup FILE|kernel ...  names to addresses, and back\n"
		"  ptop maps PID                mappings, and where their symbols come from\n"
		"\nOn the screen, ? lists the keys.",
		.children = children,
		.help_filter = filter_help,
	};

	options_init(options);
	usage_parse(&argp, "ptop", argc, argv, options);
	options_complete(options);
	check_format(options);
}

bool options_check_wait_keys(const struct options *options, const struct capture *capture,
			     struct error *error)
{
	const unsigned keys = key_list_bits(&options->keys) & keys_of(KEY_OF_WAIT);

	/* On the screen, o can still start to measure waits. */
	if (!options->batch || capture->off_cpu || !keys)
		return true;
	return error_usage(error,
			   "sorting by '%s' needs waits; measure them in a live run with --off-cpu",
			   key_table[__builtin_ctz(keys)].name);
}

uint64_t options_batch_window(const struct options *options)
{
	return options->batch && options->recording && options->window != UINT64_MAX
		       ? options->window
		       : 0;
}

bool options_use_stdout(const struct options *options)
{
	const char *path = options->output ?: "-";

	return text_equal(path, "-") || text_equal(path, "/dev/stdout") ||
	       text_equal(path, "/dev/fd/1");
}

bool options_name_target(const struct options *options)
{
	return options->whole_system || options->pids.count || options->tids.count ||
	       options->user || options->cgroup;
}

void options_deinit(struct options *options)
{
	free(options->cgroup_path);
	free(options->grouping_flag);
	array_free(&options->pids);
	array_free(&options->tids);
	array_free(&options->events.all);
	array_free(&options->counters.all);
	array_free(&options->metrics.all);
	array_free(&options->vendor_files.all);
	stringset_deinit(&options->comms);
	stringset_deinit(&options->dsos);
	stringset_deinit(&options->symbols);
}
