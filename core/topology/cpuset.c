#include "core/topology/cpuset.h"

#include "core/base/array.h"

#include <ctype.h>

enum {
	WORD_COUNT = CPU_LIMIT / 64
};

void cpuset_add(struct cpuset *set, int cpu)
{
	if (cpu >= 0 && cpu < CPU_LIMIT)
		set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

void cpuset_remove(struct cpuset *set, int cpu)
{
	if (cpu >= 0 && cpu < CPU_LIMIT)
		set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (int i = 0; i < WORD_COUNT; i++)
		set->words[i] &= other->words[i];
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
	for (int i = 0; i < WORD_COUNT; i++)
		set->words[i] |= other->words[i];
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

int cpuset_count(const struct cpuset *set)
{
	int count = 0;

	for (int i = 0; i < WORD_COUNT; i++)
		count += set->words[i] ? __builtin_popcountll(set->words[i]) : 0;
	return count;
}

int cpuset_next(const struct cpuset *set, int cpu)
{
	for (int from = MAX(cpu + 1, 0); from < CPU_LIMIT; from = (from / 64 + 1) * 64) {
		const uint64_t rest = set->words[from / 64] >> (from % 64);

		if (rest)
			return from + __builtin_ctzll(rest);
	}
	return -1;
}

int cpuset_last(const struct cpuset *set)
{
	for (int i = WORD_COUNT - 1; i >= 0; i--)
		if (set->words[i])
			return i * 64 + 63 - __builtin_clzll(set->words[i]);
	return -1;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* A number and the blanks around it. Any that is too large reads as CPU_LIMIT. */
static bool read_cpu(const char **text, int *cpu)
{
	const char *at = skip_blanks(*text);

	if (!isdigit((unsigned char)*at))
		return false;
	for (*cpu = 0; isdigit((unsigned char)*at); at++)
		*cpu = MIN(*cpu * 10 + (*at - '0'), CPU_LIMIT);
	*text = skip_blanks(at);
	return true;
}

static bool read_range(const char **text, int *first, int *last)
{
	if (!read_cpu(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return read_cpu(text, last);
}

static void add_range(struct cpuset *set, int first, int last)
{
	for (int word = first / 64; word <= last / 64; word++) {
		const int low = MAX(first - word * 64, 0), high = MIN(last - word * 64, 63);

		set->words[word] |= UINT64_MAX << low & UINT64_MAX >> (63 - high);
	}
}

bool cpuset_parse(struct cpuset *set, const char *list, struct error *error)
{
	const char *at = list;
	int first, last;

	*set = (struct cpuset){};
	do {
		if (!read_range(&at, &first, &last) || (*at && *at != ','))
			return error_usage(error, "'%.200s' is not a list of CPUs such as 0-3,8",
					   list);
		if (MAX(first, last) >= CPU_LIMIT)
			return error_usage(error,
					   "'%.200s' goes past CPU %d, the highest there can be",
					   list, CPU_LIMIT - 1);
		if (first > last)
			return error_usage(error,
					   "'%.200s' has a range that runs backwards; write %d-%d",
					   list, last, first);
		add_range(set, first, last);
	} while (*at++);
	return true;
}

bool cpuset_parse_mask(struct cpuset *set, const char *mask)
{
	int cpu = 0;

	*set = (struct cpuset){};
	for (size_t i = strlen(mask); i-- > 0;) {
		const int digit = tolower((unsigned char)mask[i]);

		if (digit == ',')
			continue;
		if (!isxdigit(digit))
			return false;
		if (cpu < CPU_LIMIT) {
			const uint64_t bits = isdigit(digit) ? digit - '0' : digit - 'a' + 10;

			set->words[cpu / 64] |= bits << (cpu % 64);
			cpu += 4;
		}
	}
	return cpu > 0;
}

char *cpuset_list(const struct cpuset *set)
{
	enum {
		LONGEST_RANGE = sizeof(",8190-8191")
	};
	ARRAY(char) text = {};

	for (int first = cpuset_next(set, -1), last; first >= 0; first = cpuset_next(set, last)) {
		for (last = first; cpuset_has(set, last + 1);)
			last++;
		array_reserve(&text, text.count + LONGEST_RANGE);
		text.count += sprintf(text.items + text.count, text.count ? ",%d" : "%d", first);
		if (last > first)
			text.count += sprintf(text.items + text.count, "-%d", last);
	}
	array_push(&text, '\0');
	return text.items;
}

char *cpuset_mask(const struct cpuset *set)
{
	const int digits = MAX(cpuset_last(set), 0) / 4 + 1;
	char *mask = mem_alloc(digits + 1, 1);

	for (int i = 0; i < digits; i++)
		mask[digits - 1 - i] = "0123456789abcdef"[set->words[i / 16] >> (i % 16 * 4) & 0xf];
	return mask;
}
