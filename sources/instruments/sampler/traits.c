#include "sources/instruments/sampler/traits.h"

#include "core/base/text.h"

static unsigned excluded_modes(const struct event_modifiers *modifiers, bool user_only)
{
	const unsigned user = MODE_BIT(MODE_USER) | MODE_BIT(MODE_GUEST_USER);
	const unsigned kernel = MODE_BIT(MODE_KERNEL) | MODE_BIT(MODE_GUEST_KERNEL);

	return (modifiers->exclude_user ? user : 0) |
	       (modifiers->exclude_kernel || user_only ? kernel : 0) |
	       (modifiers->exclude_guest ? GUEST_MODES : 0) |
	       (modifiers->exclude_host ? (user | kernel) & ~GUEST_MODES : 0);
}

static void set_cycle_traits(struct sampled_event *traits, const struct event *event,
			     bool user_only)
{
	struct cpuset *cpus = mem_alloc(event->parts.count, sizeof(*cpus));

	traits->unit = WEIGHT_CYCLES;
	traits->excluded_modes = excluded_modes(&event->modifiers, user_only);
	traits->pmu_cpus = cpus;
	array_each(part, &event->parts)
		if (part->bound)
			cpus[traits->pmu_count++] = part->cpus;
}

struct sampled_event *traits_of(struct known_traits *known,
				const struct instrument_context *context, const struct event *event)
{
	const struct event_code *code = event->parts.count ? &event->parts.items[0].code : NULL;

	if (code && event_code_happens_in_kernel(code) &&
	    (context->target.user_only || event->modifiers.exclude_kernel))
		notices_post(context->notices, NOTICE_WARNING, event->name,
			     "'%s' gives no samples, as it happens in the kernel: %s", event->name,
			     context->target.user_only ? "run `sudo ptop`" : "drop the u modifier");
	array_each(old, &known->all)
		if (text_equal((*old)->name, event->name))
			return *old;

	struct sampled_event *traits = NEW(struct sampled_event);

	*traits =
		(struct sampled_event){ mem_strdup(event->name), WEIGHT_COUNT,
					event_has_data_address(event),
					.counts_bytes = event->keeps_pages, .presume_idle = true };
	if (code && event_code_is_clock(code))
		traits->unit = WEIGHT_CPU_TIME;
	else if (code && event_code_is_cycles(code))
		set_cycle_traits(traits, event, context->target.user_only);
	array_push(&known->all, traits);
	return traits;
}

void known_traits_deinit(struct known_traits *known)
{
	array_each(event, &known->all) {
		free((char *)(*event)->name);
		free((struct cpuset *)(*event)->pmu_cpus);
		free(*event);
	}
	array_free(&known->all);
}
