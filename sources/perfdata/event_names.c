#include "sources/perfdata/event_names.h"

#include "core/base/text.h"
#include "core/pmu/events/event.h"

/* Newer versions of perf have letters that ptop does not take in a live run. */
#define RECORDED_LETTERS MODIFIER_LETTERS "RX"

/* By the drivers' names, since not every recording lists its core PMUs. */
size_t recorded_name_pmu_length(const char *name)
{
	static const char *const starts[] = { "cpu/",	"cpu_core/", "cpu_atom/", "cpu_lowpower/",
					      "armv7_", "armv8_",    "armv9_",	  "apple_" };
	const char *slash = strchr(name, '/');

	if (!slash || strrchr(name, '/') < slash + 2)
		return 0;
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_after(name, starts[i]))
			return slash - name;
	return 0;
}

bool recorded_name_picks_pmu(const char *name)
{
	return recorded_name_pmu_length(name) && !text_after(name, "cpu/");
}

static bool is_modifiers(const char *text)
{
	return !text[strspn(text, RECORDED_LETTERS)];
}

size_t recorded_name_stem_length(const char *plain)
{
	const char *slash = strrchr(plain, '/'), *colon = strrchr(plain, ':');

	if (colon && is_modifiers(colon + 1))
		return colon - plain;
	return slash && is_modifiers(slash + 1) ? (size_t)(slash + 1 - plain) : strlen(plain);
}

char *recorded_name_plain(const char *name)
{
	const size_t pmu = recorded_name_pmu_length(name);

	if (!pmu)
		return mem_strdup(name);

	const char *end = strrchr(name, '/'), *letters = end + 1 + (end[1] == ':');
	autofree char *inside = mem_strndup(name + pmu + 1, end - name - pmu - 1);
	const int head = (int)strcspn(inside, ",=");

	if (!head || inside[head] == '=')
		return mem_printf("cpu/%s/%s", inside, letters);
	if (inside[head])
		return mem_printf("%.*s/%s/%s", head, inside, inside + head + 1, letters);
	return mem_printf("%s%s%s", inside, *letters && !strchr(inside, ':') ? ":" : "", letters);
}

/* Each of the letters, in any order: perf adds its own to those that were typed. */
static bool has_modifiers(const char *modifiers, const char *wanted)
{
	wanted += *wanted == ':';
	return !wanted[strspn(wanted, modifiers)];
}

bool recorded_name_matches(const char *name, const char *wanted)
{
	autofree char *plain = recorded_name_plain(name), *asked = recorded_name_plain(wanted);
	const size_t stem = recorded_name_stem_length(plain);
	const size_t asked_stem = recorded_name_stem_length(asked);

	if (recorded_name_picks_pmu(wanted) &&
	    strncmp(name, wanted, recorded_name_pmu_length(wanted) + 1) != 0)
		return false;
	return asked_stem && strncasecmp(plain, asked, asked_stem) == 0 &&
	       (asked_stem == stem || plain[asked_stem] == '/') &&
	       has_modifiers(plain + stem, asked + asked_stem);
}

bool recorded_name_explain_missing(const char *wanted, const struct stringset *names,
				   struct error *error)
{
	enum {
		MOST_LISTED = 6
	};
	autofree char *list = mem_strdup(names->texts.count ? "" : "none");

	for (size_t i = 0; i < MIN(names->texts.count, MOST_LISTED + 1); i++) {
		autofree char *earlier = list, *name = text_printable(names->texts.items[i]);

		list = mem_printf("%s%s%.60s", earlier, i ? ", " : "",
				  i < MOST_LISTED ? name : "and others");
	}
	return error_usage(error, "it has no event '%.100s'; it has %s", wanted, list);
}

char *recorded_name_next(const char **list)
{
	const char *start = *list, *end = start;

	for (bool in_terms = false; *end && (in_terms || *end != ','); end++)
		in_terms ^= *end == '/';
	*list = *end ? end + 1 : NULL;
	return mem_strndup(start, end - start);
}
