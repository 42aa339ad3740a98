#include "core/pmu/events/pmu.h"

#include "core/base/text.h"

#include <ctype.h>
#include <fnmatch.h>

/* Every PMU has these, whether or not it lists them. */
static const struct pmu_field config_fields[] = {
	{ "config", 0, UINT64_MAX },
	{ "config1", 1, UINT64_MAX },
	{ "config2", 2, UINT64_MAX },
};

static void pmu_alias_deinit(struct pmu_alias *alias)
{
	free(alias->name);
	free(alias->terms);
	free(alias->unit);
}

void pmu_deinit(struct pmu *pmu)
{
	array_each(field, &pmu->fields)
		free(field->name);
	array_each(alias, &pmu->aliases)
		pmu_alias_deinit(alias);
	array_free(&pmu->fields);
	array_free(&pmu->aliases);
	free(pmu->name);
	free(pmu->cpus);
}

void pmu_add_field(struct pmu *pmu, const char *name, const char *layout)
{
	struct cpuset bits = {}; /* ranges of bits are written like ranges of CPUs */
	struct error ignored;

	for (size_t i = 0; i < COUNT_OF(config_fields); i++) {
		const char *rest = text_after(layout, config_fields[i].name);

		if (rest && *rest == ':' && cpuset_parse(&bits, rest + 1, &ignored) &&
		    cpuset_next(&bits, 63) < 0)
			array_push(&pmu->fields,
				   (struct pmu_field){ mem_strdup(name), i, bits.words[0] });
	}
}

const struct pmu_field *pmu_find_field(const struct pmu *pmu, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(config_fields); i++)
		if (text_equal(config_fields[i].name, name))
			return &config_fields[i];
	array_each(field, &pmu->fields)
		if (text_equal(field->name, name))
			return field;
	return NULL;
}

uint64_t pmu_field_maximum(const struct pmu_field *field)
{
	const int width = __builtin_popcountll(field->bits);

	return width == 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

bool pmu_field_store(const struct pmu_field *field, uint64_t value, struct event_code *code)
{
	uint64_t *const words[] = { &code->config, &code->config1, &code->config2 };
	uint64_t *word = words[field->word];

	if (value > pmu_field_maximum(field))
		return false;
	*word &= ~field->bits;
	for (uint64_t bits = field->bits; bits; bits &= bits - 1, value >>= 1)
		if (value & 1)
			*word |= bits & -bits;
	return true;
}

const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name)
{
	array_each(alias, &pmu->aliases)
		if (strcasecmp(alias->name, name) == 0)
			return alias;
	return NULL;
}

char *pmu_family(const struct pmu *pmu)
{
	const char *last = strrchr(pmu->name, '_');
	uint64_t box;

	/* Some boxes go by their address, but the "df" of amd_df is no number. */
	if (pmu->kind == PMU_UNCORE && last &&
	    text_to_u64(last + 1, strlen(last + 1) > 2 ? 16 : 10, &box))
		return mem_strndup(pmu->name, last - pmu->name);
	return mem_strdup(pmu->name);
}

static bool name_matches(const char *name, const char *pattern)
{
	const char *short_name = text_after(name, "uncore_");

	return fnmatch(pattern, name, 0) == 0 ||
	       (short_name && fnmatch(pattern, short_name, 0) == 0);
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	autofree char *family = pmu_family(pmu);

	return name_matches(pmu->name, pattern) || name_matches(family, pattern);
}

static void vendor_event_deinit(struct vendor_event *event)
{
	pmu_alias_deinit(&event->alias);
	free(event->pmu);
	free(event->description);
}

void vendor_events_add(struct vendor_events *events, struct vendor_event event)
{
	const uint64_t hash = event_name_hash(event.alias.name);
	struct hash_probe probe = hash_probe(&events->by_name, hash);

	for (uint32_t position; hash_next(&probe, &position);) {
		struct vendor_event *old = &events->all.items[position];

		if (strcasecmp(old->alias.name, event.alias.name) == 0 &&
		    text_equal(old->pmu, event.pmu)) {
			vendor_event_deinit(old);
			*old = event;
			return;
		}
	}
	hash_insert(&events->by_name, hash, events->all.count);
	array_push(&events->all, event);
}

/* Arm's drivers put numbers after each word: "hisi_sccl,l3c" is hisi_sccl1_l3c0 and the like. */
static bool matches_numbered(const char *name, const char *unit)
{
	for (;; unit++) {
		const size_t length = strcspn(unit, ",");

		if (strncmp(name, unit, length) != 0 || !isdigit((uint8_t)name[length]))
			return false;
		name += length + strspn(name + length, "0123456789_");
		unit += length;
		if (!*unit)
			return !*name;
	}
}

static bool belongs_to(const struct vendor_event *event, const struct pmu *pmu)
{
	if (!event->pmu)
		return pmu->kind == PMU_CORE;
	return pmu_matches(pmu, event->pmu) || matches_numbered(pmu->name, event->pmu);
}

const struct vendor_event *vendor_events_find(const struct vendor_events *events, const char *name,
					      const struct pmu *pmu)
{
	struct hash_probe probe = hash_probe(&events->by_name, event_name_hash(name));
	const struct vendor_event *first = NULL;

	for (uint32_t position; hash_next(&probe, &position);) {
		const struct vendor_event *event = &events->all.items[position];

		if (strcasecmp(event->alias.name, name) == 0 && (!pmu || belongs_to(event, pmu)) &&
		    (!first || event < first))
			first = event;
	}
	return first;
}

void vendor_events_deinit(struct vendor_events *events)
{
	array_each(event, &events->all)
		vendor_event_deinit(event);
	array_free(&events->all);
	hash_index_deinit(&events->by_name);
}
