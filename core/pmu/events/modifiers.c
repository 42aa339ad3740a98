#include "core/pmu/events/modifiers.h"

enum {
	MOST_PRECISE = 3
};

/* The first of u, k and h shuts out every level, and each lets its own back in. */
static void admit_level(struct event_modifiers *modifiers, bool *excluded)
{
	if (!modifiers->levels_named)
		modifiers->exclude_user = modifiers->exclude_kernel = modifiers->exclude_hv = true;
	modifiers->levels_named = true;
	*excluded = false;
}

static void admit_side(bool *excluded, bool *other_excluded)
{
	if (*excluded)
		*excluded = false;
	else
		*other_excluded = true;
}

static bool apply(struct event_modifiers *modifiers, char letter)
{
	switch (letter) {
	case 'u':
		admit_level(modifiers, &modifiers->exclude_user);
		return true;
	case 'k':
		admit_level(modifiers, &modifiers->exclude_kernel);
		return true;
	case 'h':
		admit_level(modifiers, &modifiers->exclude_hv);
		return true;
	case 'G':
		admit_side(&modifiers->exclude_guest, &modifiers->exclude_host);
		return true;
	case 'H':
		admit_side(&modifiers->exclude_host, &modifiers->exclude_guest);
		return true;
	case 'p':
		return ++modifiers->precise <= MOST_PRECISE;
	case 'P':
		return modifiers->most_precise = true;
	case 'I':
		return modifiers->exclude_idle = true;
	case 'D':
		return modifiers->pinned = true;
	case 'W':
		return modifiers->weak_group = true;
	case 'e':
		return modifiers->exclusive = true;
	case 'S':
	case 'b':
		return true; /* they choose how perf reads a count, and leave the count as it is */
	default:
		return false;
	}
}

bool modifiers_parse(struct event_modifiers *modifiers, const char *letters, struct error *error)
{
	for (const char *letter = letters; *letter; letter++) {
		const bool repeated = *letter != 'p' && strchr(letter + 1, *letter);

		if (repeated || !apply(modifiers, *letter))
			return error_usage(
				error,
				"bad modifiers '%.40s'; use each of %s once, or p up to three times",
				letters, MODIFIER_LETTERS);
	}
	return true;
}

char *modifiers_letters(const struct event_modifiers *modifiers)
{
	if (!modifiers)
		return mem_strdup("");
	const bool narrowed =
		modifiers->exclude_user || modifiers->exclude_kernel || modifiers->exclude_hv;

	/* No H: perf shuts guests out of every event unless it is told otherwise. */
	return mem_printf("%s%s%s%.*s%s%s", narrowed && !modifiers->exclude_kernel ? "k" : "",
			  narrowed && !modifiers->exclude_user ? "u" : "",
			  narrowed && !modifiers->exclude_hv ? "h" : "", modifiers->precise, "ppp",
			  modifiers->exclude_host ? "G" : "", modifiers->exclude_idle ? "I" : "");
}
