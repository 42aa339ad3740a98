#include "tui/cli/option_values.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/timestamp.h"
#include "tui/cli/usage.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pwd.h>
#include <sys/stat.h>

uint64_t value_count(const char *flag, const char *text, uint64_t most, const char *example)
{
	uint64_t count;

	if (!text_to_u64(text, 10, &count) || count < 1 || count > most)
		usage_fail("%s '%.100s' is not a whole number from 1 to %" PRIu64 "; try %s %s",
			   flag, text, most, flag, example);
	return count;
}

uint64_t value_seconds(const char *flag, const char *text)
{
	const double shortest = 0.01, longest = 86400;
	char *end;
	const double seconds = strtod(text, &end);

	if (*end || !(seconds >= shortest && seconds <= longest))
		usage_fail("%s '%.100s' is not a number of seconds from %g to %g; try %s 0.5", flag,
			   text, shortest, longest, flag);
	return (uint64_t)(seconds * (double)SECOND + 0.5);
}

uint64_t value_time(const char *flag, const char *text)
{
	/* One for all flags, so that --since -2h --until -1h is an hour. */
	static uint64_t now;
	struct error error;
	uint64_t time;

	now = now ?: wall_now();
	if (!timestamp_parse(text, now, &time, &error))
		usage_fail("%s '%.100s' %s", flag, text, error.text);
	return time;
}

uint64_t value_duration(const char *flag, const char *text)
{
	struct error error;
	uint64_t length;

	if (!duration_parse(text, &length, &error))
		usage_fail("%s '%.100s' %s", flag, text, error.text);
	return length;
}

/* In bytes; 0 if it is no unit. */
static double size_unit(const char *name)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = *name ? strchr(prefixes, tolower((unsigned char)*name)) : NULL;

	if (!prefix)
		return !strcasecmp(name, "b") || !strcasecmp(name, "bytes");

	const double power = (double)(prefix - prefixes + 1);

	if (!name[1] || !strcasecmp(name + 1, "i") || !strcasecmp(name + 1, "ib"))
		return pow(1024, power);
	return strcasecmp(name + 1, "b") ? 0 : pow(1000, power);
}

uint64_t value_size(const char *flag, const char *text)
{
	static const char blanks[] = " \t\r\n\u00a0\u202f";
	autofree char *copy = mem_strdup(text);
	char *number = text_trim(copy, blanks), *end;
	char *after = number + strspn(number, "0123456789.");
	const char *name = after + strspn(after, blanks);
	const double unit = size_unit(name);
	const bool is_bare = !*name;

	*after = 0;

	const double amount = strtod(number, &end);

	if (!*number || *end || unit == 0)
		usage_fail("%s '%.100s' %s; try 500M, 1.5G or 2GB", flag, text,
			   *number && is_bare ? "lacks a unit" : "is not a size");
	return (uint64_t)MIN(amount * unit, 0x1p62);
}

int value_next_id(const char *flag, char **list)
{
	static const char separators[] = ", \n";
	const char *text = strsep(list, separators);
	uint64_t id;

	if (*list)
		*list += strspn(*list, separators);
	if (!text_to_u64(text, 10, &id) || id < 1 || id > INT_MAX)
		usage_fail(
			"%s '%.100s' is not an id; give numbers, as in %s 80,81 or %s \"$(pgrep %sNAME)\"",
			flag, text, flag, flag, text_equal(flag, "-t") ? "-w " : "");
	return (int)id;
}

int value_user(const char *text)
{
	uint64_t uid;

	if (text_to_u64(text, 10, &uid) && uid <= INT_MAX)
		return (int)uid;

	const struct passwd *user = getpwnam(text);

	if (!user)
		usage_fail("no user '%.100s'; give a name from `getent passwd`, or a uid", text);
	return (int)user->pw_uid;
}

enum format value_format(const char *text)
{
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if (strcasecmp(text, format_name(format)) == 0)
			return format;
	usage_fail(
		"unknown format '%.100s'; the formats are text, json, csv, folded, pprof, svg and ptop",
		text);
}

enum stack_mode value_stack_mode(const char *text)
{
	if (strcasecmp(text, "fp") == 0)
		return STACKS_FRAME_POINTERS;
	if (strcasecmp(text, "dwarf") == 0)
		return STACKS_DWARF;
	usage_fail("unknown --call-graph '%.100s'; it takes fp or dwarf", text);
}

const char *value_directory(const char *flag, const char *text)
{
	struct stat status;

	if (stat(text, &status) < 0 || !S_ISDIR(status.st_mode))
		usage_fail("%s '%.300s' is not a directory; give one that exists", flag, text);
	return text;
}

enum {
	GROUPING_KEY = 0x1000
};

static const struct argp_option grouping_flags[] = {
	{ "global", GROUPING_KEY + GROUP_GLOBAL, .doc = "One row for all CPUs",
	  .group = GROUPING_SECTION },
	{ "per-node", GROUPING_KEY + GROUP_NODE, .doc = "A row for each NUMA node" },
	{ "per-socket", GROUPING_KEY + GROUP_SOCKET, .doc = "A row for each socket" },
	{ "per-die", GROUPING_KEY + GROUP_DIE, .doc = "A row for each die" },
	{ "per-cluster", GROUPING_KEY + GROUP_CLUSTER, .doc = "A row for each cluster of cores" },
	{ "per-cache", GROUPING_KEY + GROUP_CACHE, .doc = "A row for each last-level cache" },
	{ "per-core", GROUPING_KEY + GROUP_CORE, .doc = "A row for each core" },
	{ "per-cpu", 'A', .doc = "A row for each CPU" },
	{ "per-thread", GROUPING_KEY + GROUP_THREAD, .doc = "A row for each thread" },
	{},
};

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_grouping(int key, UNUSED char *argument, struct argp_state *state)
{
	enum grouping *grouping = state->input;

	if (key == 'A')
		*grouping = GROUP_CPU;
	else if (key >= GROUPING_KEY && key < GROUPING_KEY + GROUPING_COUNT)
		*grouping = key - GROUPING_KEY;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp grouping_options = { .options = grouping_flags, .parser = parse_grouping };

char *grouping_flag(enum grouping grouping)
{
	for (const struct argp_option *flag = grouping_flags; flag->name; flag++)
		if (flag->key == (grouping == GROUP_CPU ? 'A' : GROUPING_KEY + (int)grouping))
			return mem_printf("--%s", flag->name);
	return NULL;
}
