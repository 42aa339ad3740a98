#include "core/pmu/events/event.h"

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/pmu/events/generic.h"

#include <assert.h>
#include <ctype.h>

enum {
	MOST_PRECISE = 3
};

/* The first of u, k and h excludes every privilege level, and each then includes its own. */
static void include_level(struct event_modifiers *modifiers, bool *excluded)
{
	if (!modifiers->levels_named)
		modifiers->exclude_user = modifiers->exclude_kernel = modifiers->exclude_hv = true;
	modifiers->levels_named = true;
	*excluded = false;
}

static void include_guest_or_host(bool *excluded, bool *other_excluded)
{
	if (*excluded)
		*excluded = false;
	else
		*other_excluded = true;
}

static bool apply_modifier(struct event_modifiers *modifiers, char letter)
{
	switch (letter) {
	case 'u':
		include_level(modifiers, &modifiers->exclude_user);
		return true;
	case 'k':
		include_level(modifiers, &modifiers->exclude_kernel);
		return true;
	case 'h':
		include_level(modifiers, &modifiers->exclude_hv);
		return true;
	case 'G':
		include_guest_or_host(&modifiers->exclude_guest, &modifiers->exclude_host);
		return true;
	case 'H':
		include_guest_or_host(&modifiers->exclude_host, &modifiers->exclude_guest);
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
		return true; /* they only change how perf reads a count */
	default:
		return false;
	}
}

bool modifiers_parse(struct event_modifiers *modifiers, const char *letters, struct error *error)
{
	for (const char *letter = letters; *letter; letter++) {
		const bool repeated = *letter != 'p' && strchr(letter + 1, *letter);

		if (*letter == 'R')
			return error_usage(error,
					   "ptop does not measure retirement latency (R), and no "
					   "vendor's file gives a mean for it");
		if (repeated || !apply_modifier(modifiers, *letter))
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

	/* H is not shown, because perf sets exclude_guest by default. */
	return mem_printf("%s%s%s%.*s%s%s", narrowed && !modifiers->exclude_kernel ? "k" : "",
			  narrowed && !modifiers->exclude_user ? "u" : "",
			  narrowed && !modifiers->exclude_hv ? "h" : "", modifiers->precise, "ppp",
			  modifiers->exclude_host ? "G" : "", modifiers->exclude_idle ? "I" : "");
}

uint64_t event_name_hash(const char *name)
{
	uint64_t hash = 0;

	while (*name)
		hash = hash_mix(hash, tolower((uint8_t)*name++));
	return hash;
}

void event_list_add(struct event_list *list, const struct event *event)
{
	if (event_list_find(list, event->name))
		return;
	struct event copy = *event;

	copy.name = mem_strdup(event->name);
	copy.unit = mem_strdup(event->unit);
	copy.parts.items =
		mem_copy(event->parts.items, event->parts.count * sizeof(*event->parts.items));
	copy.parts.capacity = event->parts.count;
	array_push(&list->all, copy);
}

void event_list_merge(struct event_list *list, const struct event_list *more)
{
	array_each(event, &more->all)
		event_list_add(list, event);
}

static bool count_the_same(const struct event *a, const struct event *b)
{
	autofree char *a_letters = modifiers_letters(&a->modifiers);
	autofree char *b_letters = modifiers_letters(&b->modifiers);
	bool alike = a->parts.count == b->parts.count && text_equal(a_letters, b_letters);

	for (size_t i = 0; alike && i < a->parts.count; i++) {
		const struct event_code *x = &a->parts.items[i].code, *y = &b->parts.items[i].code;

		alike = x->type == y->type && x->config == y->config && x->config1 == y->config1 &&
			x->config2 == y->config2;
	}
	return alike;
}

bool event_list_merge_checked(struct event_list *list, const struct event_list *more,
			      struct error *error)
{
	size_t total = list->all.count;

	array_each(event, &more->all) {
		const struct event *first =
			event_list_find(list, event->name) ?: event_list_find(more, event->name);

		assert(first);
		if (first != event && !count_the_same(first, event))
			return error_usage(
				error,
				"two events are called '%s'; give one another name=", event->name);
		total += first == event;
	}
	if (total > EVENT_LIST_LIMIT)
		return error_usage(error, "there are more than %d events", EVENT_LIST_LIMIT);
	event_list_merge(list, more);
	return true;
}

const struct event *event_list_find(const struct event_list *list, const char *name)
{
	array_each(event, &list->all)
		if (text_equal(event->name, name))
			return event;
	return NULL;
}

void event_list_deinit(struct event_list *list)
{
	array_each(event, &list->all) {
		free(event->name);
		free(event->unit);
		array_free(&event->parts);
	}
	array_free(&list->all);
}

bool event_code_is_clock(const struct event_code *code)
{
	return code->type == EVENT_SOFTWARE &&
	       (code->config == SOFTWARE_CPU_CLOCK || code->config == SOFTWARE_TASK_CLOCK);
}

bool event_code_is_cycles(const struct event_code *code)
{
	return code->type == EVENT_HARDWARE && (uint32_t)code->config == HARDWARE_CYCLES;
}

bool event_code_happens_in_kernel(const struct event_code *code)
{
	return code->type == EVENT_SOFTWARE &&
	       (code->config == SOFTWARE_CONTEXT_SWITCHES || code->config == SOFTWARE_MIGRATIONS ||
		code->config == SOFTWARE_CGROUP_SWITCHES);
}

bool event_needs_counter(const struct event *event)
{
	return event->parts.count && event_part_needs_counter(event->parts.items);
}

static bool is_fault(uint64_t config)
{
	return config == SOFTWARE_PAGE_FAULTS ||
	       (config >= SOFTWARE_MINOR_FAULTS && config <= SOFTWARE_EMULATION_FAULTS);
}

bool event_comes_in_bursts(const struct event *event)
{
	const struct event_code *code = event->parts.count ? &event->parts.items[0].code : NULL;

	return code && (code->type == EVENT_TRACEPOINT || code->type == EVENT_BREAKPOINT ||
			(code->type == EVENT_SOFTWARE && !event_code_is_clock(code)));
}

bool event_has_data_address(const struct event *event)
{
	if (!event->parts.count || event->keeps_pages)
		return false;
	const struct event_code *code = &event->parts.items[0].code;

	switch (code->type) {
	case EVENT_SOFTWARE:
		return is_fault(code->config);
	case EVENT_TRACEPOINT:
		return false;
	case EVENT_BREAKPOINT:
		return true;
	default:
		/* AMD's IBS op sampling is precise without the p modifier. */
		return event->modifiers.precise || event->modifiers.most_precise ||
		       text_after(event->name, "ibs_op/");
	}
}
