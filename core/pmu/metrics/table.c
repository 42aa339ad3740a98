#include "core/pmu/metrics/table.h"

#include "core/base/text.h"

void metric_table_deinit(struct metric_table *table)
{
	array_free(&table->all);
	hash_index_deinit(&table->by_name);
	stringset_deinit(&table->texts);
}

void metric_table_add(struct metric_table *table, struct metric_definition definition)
{
	const char **const texts[] = {
		&definition.name,	&definition.title,	 &definition.expr,
		&definition.scale.unit, &definition.description, &definition.groups,
		&definition.pmu,
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = stringset_intern(&table->texts, *texts[i]);
	hash_insert(&table->by_name, event_name_hash(definition.name), table->all.count);
	array_push(&table->all, definition);
	table->version++;
}

void metric_table_truncate(struct metric_table *table, size_t count)
{
	while (table->all.count > count) {
		const size_t last = --table->all.count;

		hash_remove(&table->by_name, event_name_hash(table->all.items[last].name), last);
		table->version++;
	}
}

/* Steps through the definitions whose names have one hash; NULL after the last. */
static const struct metric_definition *next(const struct metric_table *table,
					    struct hash_probe *probe)
{
	uint32_t position;

	return hash_next(probe, &position) ? &table->all.items[position] : NULL;
}

static bool overrides(const struct metric_definition *a, const struct metric_definition *b)
{
	return a->origin != b->origin ? a->origin > b->origin : a > b;
}

static bool may_share_a_core(const struct metric_definition *a, const struct metric_definition *b)
{
	return !a->pmu || !b->pmu || text_equal(a->pmu, b->pmu);
}

char *metric_table_label(const struct metric_table *table,
			 const struct metric_definition *definition)
{
	struct hash_probe probe = hash_probe(&table->by_name, event_name_hash(definition->name));

	for (const struct metric_definition *other; (other = next(table, &probe));)
		if (text_equal(other->name, definition->name) &&
		    !may_share_a_core(other, definition))
			return mem_printf("%s/%s", definition->pmu, definition->name);
	return mem_strdup(definition->name);
}

static const struct metric_definition *find_latest(const struct metric_table *table,
						   const char *name,
						   const struct metric_definition *referrer)
{
	struct hash_probe probe = hash_probe(&table->by_name, event_name_hash(name));
	const struct metric_definition *best = NULL;

	for (const struct metric_definition *each; (each = next(table, &probe));)
		if (text_equal(each->name, name) && each->origin <= referrer->origin &&
		    may_share_a_core(each, referrer) && (!best || overrides(each, best)))
			best = each;
	return best;
}

/* cpu_core/name, as labels have it, or cpu_core/name/, which is how an expression says it. */
static const struct metric_definition *find_for_core(const struct metric_table *table,
						     const char *text, enum metric_origin origin)
{
	autofree char *copy = mem_strdup(text);
	char *rest = copy;
	const struct metric_definition referrer = { .pmu = strsep(&rest, "/"), .origin = origin };
	const char *name = strsep(&rest, "/");
	const struct metric_definition *found = name ? find_latest(table, name, &referrer) : NULL;

	return found && found->pmu && (!rest || !*rest) ? found : NULL;
}

const struct metric_definition *metric_table_find(const struct metric_table *table,
						  const char *name,
						  const struct metric_definition *referrer)
{
	const struct metric_definition *found = find_latest(table, name, referrer);

	return found ? found : find_for_core(table, name, referrer->origin);
}

static bool metric_is_in_group(const struct metric_definition *definition, const char *group)
{
	autofree char *groups = mem_strdup(definition->groups);

	for (char *rest = groups, *each; (each = strsep(&rest, ";"));)
		if (*group && strcasecmp(text_trim(each, " \t"), group) == 0)
			return true;
	return false;
}

static void choose_if_current(const struct metric_table *table,
			      const struct metric_definition *definition,
			      struct metric_choice *choice)
{
	const struct metric_definition referrer = { .pmu = definition->pmu, .origin = METRIC_USER };

	if (find_latest(table, definition->name, &referrer) == definition)
		array_push(&choice->all, definition);
}

static int compare_addresses(const void *a, const void *b)
{
	const struct metric_definition *const *first = a, *const *second = b;

	return COMPARE(*first, *second);
}

static bool choose_by_name(const struct metric_table *table, const char *name,
			   int (*compare)(const char *, const char *), struct metric_choice *choice)
{
	struct hash_probe probe = hash_probe(&table->by_name, event_name_hash(name));

	for (const struct metric_definition *each; (each = next(table, &probe));)
		if (compare(each->name, name) == 0)
			choose_if_current(table, each, choice);
	array_sort(&choice->all, compare_addresses);
	return choice->all.count;
}

void metric_table_choose(const struct metric_table *table, const char *name,
			 struct metric_choice *choice)
{
	if (choose_by_name(table, name, strcmp, choice) ||
	    choose_by_name(table, name, strcasecmp, choice))
		return;
	const struct metric_definition *for_core = find_for_core(table, name, METRIC_USER);

	if (for_core)
		array_push(&choice->all, for_core);
	else
		array_each(definition, &table->all)
			if (metric_is_in_group(definition, name))
				choose_if_current(table, definition, choice);
}
