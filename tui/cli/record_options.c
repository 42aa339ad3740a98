#include "tui/cli/record_options.h"

#include "core/base/text.h"
#include "tui/cli/option_values.h"
#include "tui/cli/usage.h"

#include <ctype.h>

enum {
	OPTION_KEEP = 0x2000,
	OPTION_MAX_SIZE,
	OPTION_PER_THREAD,
	DEFAULT_FREQUENCY = 19, /* a prime, so that it does not beat with timers */
	SMALLEST_FOLDER = 16 << 10,
};

static const struct argp_option own_flags[] = {
	{ .doc = "Recording:", .group = 0 },
	{ "keep", OPTION_KEEP, "TIME", .doc = "Delete what is older, as in 90m (default: 7d)" },
	{ "max-size", OPTION_MAX_SIZE, "SIZE", .doc = "The most that DIR may hold (default: 1G)" },
	{ "delay", 'd', "SECONDS", .doc = "The length of an interval (default: 10)" },
	{ "per-thread", OPTION_PER_THREAD, .doc = "Count for each thread too", .group = 3 },
	{},
};

static bool is_taken(const struct argp_option *flag)
{
	static const char *const names[] = {
		"all-cpus",	   "pid",     "tid",	    "uid",	  "cpu",	"cgroup",
		"no-inherit",	   "event",   "freq",	    "count",	  "call-graph", "no-inline",
		"no-interpreters", "off-cpu", "no-bpf",	    "no-signals", "counters",	"metrics",
		"pmu-events",	   "symfs",   "debuginfod",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(flag->name, names[i]))
			return true;
	return flag->key == 'g';
}

static bool is_own(const struct argp_option *flag)
{
	for (const struct argp_option *own = own_flags; own->doc; own++)
		if (flag->name && text_equal(flag->name, own->name))
			return true;
	return false;
}

struct flag_table {
	ARRAY(struct argp_option) all;
};

/* Those that do not apply are there but hidden, so that they can be refused by name. */
static void add_flags(struct flag_table *table, const struct argp_option *flags)
{
	const struct argp_option *section = NULL;

	for (const struct argp_option *flag = flags; flag->doc; flag++) {
		struct argp_option copy = *flag;

		if (!flag->key) {
			section = flag;
			continue;
		}
		if (is_own(flag))
			continue;
		if (!is_taken(flag))
			copy.flags |= OPTION_HIDDEN;
		else if (section)
			array_push(&table->all, *TAKE(section));
		if (flag->key == 'F')
			copy.doc = "Samples a second (default: 19)";
		if (flag->key == 'g')
			copy.doc = "Call stacks, which are on by default";
		array_push(&table->all, copy);
	}
}

struct record_parser {
	struct record_options *options;
	struct flag_table table;
};

static void refuse(const struct argp_option *flag)
{
	autofree char *name = flag->key < 0x80 ? mem_printf("'-%c' (--%s)", flag->key, flag->name)
					       : mem_printf("'--%s'", flag->name);

	usage_fail("%s is not for ptop record, which keeps everything; %s", name,
		   flag->key == 'n' ? "to end it, add -- sleep 60"
				    : "use ptop -i DIR to look at it");
}

static uint64_t parse_delay(const char *text)
{
	if (!*text || !isalpha((unsigned char)text[strlen(text) - 1]))
		return value_seconds("-d", text);

	autofree char *seconds = mem_printf("%.9g", clock_seconds(value_duration("-d", text)));

	return value_seconds("-d", seconds);
}

static void take_argument(struct record_options *options, const char *text,
			  struct argp_state *state)
{
	if (state->quoted && options->recorder.path) {
		options->common.command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (options->recorder.path) {
		usage_fail(
			"unexpected '%.100s'; ptop record takes one folder, and a program to profile goes after --",
			text);
	} else if (state->quoted || !*text || text_equal(text, "-")) {
		usage_fail(
			"no folder to record in; give one before any --, or for a stream use ptop --format ptop");
	} else {
		options->recorder.path = text;
	}
}

static error_t parse(int key, char *text, struct argp_state *state)
{
	const struct record_parser *parser = state->input;
	struct record_options *options = parser->options;

	array_each(flag, &parser->table.all)
		if (flag->key == key && flag->flags & OPTION_HIDDEN)
			refuse(flag);
	switch (key) {
	case OPTION_KEEP:
		options->keep = text;
		return 0;
	case OPTION_MAX_SIZE:
		options->max_size = text;
		return 0;
	case OPTION_PER_THREAD:
		options->common.grouping = GROUP_THREAD;
		return 0;
	case 'd':
		options->common.refresh = parse_delay(text);
		return 0;
	case ARGP_KEY_ARG:
		take_argument(options, text, state);
		return 0;
	default:
		return options_take(&options->common, key, text) ? 0 : ARGP_ERR_UNKNOWN;
	}
}

static void complete(struct record_options *options)
{
	struct recorder_options *recorder = &options->recorder;
	struct options *common = &options->common;

	recorder->keep = value_duration("--keep", options->keep);
	recorder->max_size = value_size("--max-size", options->max_size);
	recorder->refresh = common->refresh;
	if (recorder->keep < SECOND)
		usage_fail("--keep '%.100s' would keep nothing; give 1s or more", options->keep);
	if (recorder->max_size < SMALLEST_FOLDER)
		usage_fail("--max-size '%.100s' would hold nothing; give 16K or more",
			   options->max_size);
	if (!recorder->path)
		usage_fail("no folder to record in; give one, as in ptop record /var/lib/ptop");
	common->capture.stacks = common->capture.stacks ?: STACKS_DWARF;
	common->capture.default_limit = DEFAULT_FREQUENCY;
	common->batch = common->cmdlines = true;
	common->format = FORMAT_PTOP;
	common->output = recorder->path;
	options_complete(common);
}

void record_options_parse(struct record_options *options, int argc, char **argv)
{
	struct record_parser parser = { .options = options };

	*options = (struct record_options){ .keep = "7d", .max_size = "1G" };
	options_init(&options->common);
	options->common.refresh = 10 * SECOND;
	add_flags(&parser.table, options_flags);
	add_flags(&parser.table, grouping_options.options);
	memcpy(array_extend(&parser.table.all, COUNT_OF(own_flags)), own_flags, sizeof(own_flags));

	const struct argp argp = {
		parser.table.all.items,
		parse,
		"DIR [-- COMMAND [ARGS]]",
		.doc = "Records into a folder, unattended, with stacks, until it is stopped.\v"
		       "It deletes its oldest segments to stay within --keep and --max-size.\n"
		       "ptop -i DIR opens the recording, also while it is being written.",
	};

	usage_parse(&argp, "ptop record", argc, argv, &parser);
	array_free(&parser.table.all);
	complete(options);
}
