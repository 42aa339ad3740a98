#include "core/pmu/metrics/topdown.h"

#include "core/base/text.h"
#include "core/pmu/metrics/expr.h"

enum topdown_share {
	RETIRING,
	BAD_SPECULATION,
	FRONTEND_BOUND,
	BACKEND_BOUND,
	SHARE_COUNT
};

static const struct {
	const char *name, *title, *event, *description;
} shares[SHARE_COUNT] = {
	{ "topdown_retiring", "retiring", "topdown\\-retiring",
	  "Issue slots that did useful work" },
	{ "topdown_bad_speculation", "bad-spec", "topdown\\-bad\\-spec",
	  "Issue slots lost to wrong guesses" },
	{ "topdown_frontend_bound", "fe-bound", "topdown\\-fe\\-bound",
	  "Issue slots that had no instruction to take" },
	{ "topdown_backend_bound", "be-bound", "topdown\\-be\\-bound",
	  "Issue slots that waited for data or for an execution unit" },
};

/* Takes over the expression. */
static void add_share(struct metric_table *table, enum topdown_share share, char *expr,
		      bool whole_cores)
{
	metric_table_add(table, (struct metric_definition){
					.name = shares[share].name,
					.title = shares[share].title,
					.expr = expr,
					.scale = { 1, "%" },
					.description = shares[share].description,
					.groups = "topdown",
					.origin = METRIC_BUILT_IN,
					.whole_cores = whole_cores,
				});
	free(expr);
}

/* From Ice Lake and Tremont on, each share has an event. Kinds of core add up by their slots. */
static void add_counted_shares(struct metric_table *table)
{
	for (enum topdown_share share = 0; share < SHARE_COUNT; share++)
		add_share(table, share,
			  mem_printf("100 * %s / (%s + %s + %s + %s)", shares[share].event,
				     shares[RETIRING].event, shares[BAD_SPECULATION].event,
				     shares[FRONTEND_BOUND].event, shares[BACKEND_BOUND].event),
			  false);
}

/* An event in slots: its scale in sysfs is the core's width. 0 if the PMU lacks it. To be freed. */
static char *in_slots(const struct pmu *pmu, const char *name)
{
	const struct pmu_alias *alias = pmu_find_alias(pmu, name);
	autofree char *escaped = expr_escape(name);

	if (!alias)
		return mem_strdup("0");
	return alias->scale == 1 ? TAKE(escaped) : mem_printf("%g * %s", alias->scale, escaped);
}

/*
 * Older cores count what the shares are worked out from. With SMT, each CPU is given half of its
 * core's slots whatever it used, so only the sum over a core means anything.
 */
static void add_derived_shares(struct metric_table *table, const struct pmu *pmu,
			       const struct pmu_alias *total_slots)
{
	const bool whole_cores = strstr(total_slots->terms, "any=1");
	autofree char *total = in_slots(pmu, total_slots->name);
	autofree char *issued = in_slots(pmu, "topdown-slots-issued");
	autofree char *retired = in_slots(pmu, "topdown-slots-retired");
	autofree char *fetch = in_slots(pmu, "topdown-fetch-bubbles");
	autofree char *recovery = in_slots(pmu, "topdown-recovery-bubbles");
	char *const slots[SHARE_COUNT] = {
		[RETIRING] = mem_strdup(retired),
		[BAD_SPECULATION] = mem_printf("max(%s - %s + %s, 0)", issued, retired, recovery),
		[FRONTEND_BOUND] = mem_strdup(fetch),
		[BACKEND_BOUND] =
			mem_printf("max(%s - %s - %s - %s, 0)", total, fetch, issued, recovery),
	};

	for (enum topdown_share share = 0; share < SHARE_COUNT; share++) {
		add_share(table, share, mem_printf("100 * %s / (%s)", slots[share], total),
			  whole_cores);
		free(slots[share]);
	}
}

void topdown_metrics_add(struct metric_table *table)
{
	struct pmu *pmu = event_table_find_pmu(table->events, "cpu");
	const struct pmu_alias *total_slots =
		pmu ? pmu_find_alias(event_table_load_pmu(table->events, pmu),
				     "topdown-total-slots")
		    : NULL;

	if (total_slots)
		add_derived_shares(table, pmu, total_slots);
	else
		add_counted_shares(table);
}
