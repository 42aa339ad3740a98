#include "sources/pmu/vendor_entry.h"

#include "core/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum {
	METRIC_LIMIT = 10000,
	EVENT_LIMIT = 100000,
	NAMESAKE_LIMIT = 64,	   /* those of one name are searched one by one */
	STANDARD_FIELD_LIMIT = 32, /* each entry that refers to it gets them all */
};

struct pair {
	const char *from, *to;
};

/* Any other Unit is the name of its PMU, less any "uncore_". */
static const struct pair unit_pmus[] = {
	{ "CBO", "uncore_cbox" },   { "SBO", "uncore_sbox" },	{ "QPI LL", "uncore_qpi" },
	{ "UPI LL", "uncore_upi" }, { "iMPH-U", "uncore_arb" }, { "L3PMC", "amd_l3" },
	{ "DFPMC", "amd_df" },	    { "UMCPMC", "amd_umc" },	{},
};

static const struct pair field_terms[] = {
	{ "AnyThread", "any" },		{ "CounterMask", "cmask" },
	{ "EdgeDetect", "edge" },	{ "Invert", "inv" },
	{ "PortMask", "ch_mask" },	{ "FCMask", "fc_mask" },
	{ "NodeType", "type" },		{ "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" }, { "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },	{ "ThreadMask", "threadmask" },
	{ "ConfigCode", "config" },	{},
};

/* Intel lists these by their fixed counter; the kernel wants the codes that any counter takes. */
static const struct pair fixed_counters[] = {
	{ "INST_RETIRED.ANY", "event=0xc0" },
	{ "CPU_CLK_UNHALTED.CORE", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.THREAD", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1" },
	{ "CPU_CLK_UNHALTED.REF", "event=0x0,umask=0x3" },
	{},
};

static const char *translate(const struct pair *pairs, const char *from)
{
	for (; pairs->from; pairs++)
		if (strcasecmp(pairs->from, from) == 0)
			return pairs->to;
	return NULL;
}

/* Ignores case: a "Umask" that was passed over would make it another event. */
static const json_t *field_of(json_t *entry, const char *key)
{
	const char *each;
	json_t *value;

	json_object_foreach(entry, each, value) if (strcasecmp(each, key) == 0 &&
						    !json_is_null(value)) return value;
	return NULL;
}

/* NULL if it is absent or empty. */
static const char *text_of(json_t *entry, const char *key)
{
	const char *text = json_string_value(field_of(entry, key));

	return text && *text ? text : NULL;
}

/* 0 if it is absent. Of "0xB7, 0xBB" either will do, so it is the first. */
static bool number_of(json_t *entry, const char *key, uint64_t *number, struct error *error)
{
	const json_t *value = field_of(entry, key);
	const char *text = json_string_value(value);

	*number = json_integer_value(value);
	if (text) {
		text += strspn(text, " ");
		autofree char *first = mem_strndup(text, strcspn(text, ", "));

		return !*text || text_to_u64(first, 0, number) ||
		       error_usage(error, "%s is '%.40s', not a number", key, text);
	}
	return !value || (json_is_integer(value) && json_integer_value(value) >= 0) ||
	       error_usage(error, "%s is not a whole number", key);
}

static void add_term(char **terms, const char *name, uint64_t value)
{
	autofree char *before = *terms;

	*terms = mem_printf("%s%s%s=0x%" PRIx64, before, *before ? "," : "", name, value);
}

static const char *register_term(uint64_t msr)
{
	switch (msr) {
	case 0x1a6:
	case 0x1a7:
	case 0x3e0:
	case 0x3e1:
		return "offcore_rsp";
	case 0x3f6:
		return "ldlat";
	case 0x3f7:
		return "frontend";
	default:
		return "config1"; /* where the kernel takes any extra register's value from */
	}
}

/* To be freed. */
static char *terms_of(json_t *entry, struct error *error)
{
	uint64_t code, code_high, mask, mask_high, msr, value;
	autofree char *terms = mem_strdup("");

	if (!number_of(entry, "EventCode", &code, error) ||
	    !number_of(entry, "ExtSel", &code_high, error) ||
	    !number_of(entry, "UMask", &mask, error) ||
	    !number_of(entry, "UMaskExt", &mask_high, error) ||
	    !number_of(entry, "MSRIndex", &msr, error) ||
	    !number_of(entry, "MSRValue", &value, error))
		return NULL;
	if (!field_of(entry, "ConfigCode"))
		add_term(&terms, "event", code | code_high << 8);
	if (mask || mask_high)
		add_term(&terms, "umask", mask | mask_high << 8);
	if (msr)
		add_term(&terms, register_term(msr), value);
	for (const struct pair *field = field_terms; field->from; field++) {
		if (!number_of(entry, field->from, &value, error))
			return NULL;
		if (value)
			add_term(&terms, field->to, value);
	}
	const char *filter = text_of(entry, "Filter");

	return filter && strchr(filter, '=') ? mem_printf("%s,%s", terms, filter) : TAKE(terms);
}

/* To be freed. */
static char *lower_case(const char *text)
{
	char *copy = mem_strdup(text);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)tolower((uint8_t)*letter);
	return copy;
}

/* NULL for the CPU's own. To be freed. */
static char *pmu_of(json_t *entry)
{
	const char *unit = text_of(entry, "Unit");

	if (!unit || strcasecmp(unit, "cpu") == 0 || strcasecmp(unit, "core") == 0)
		return NULL;
	return lower_case(translate(unit_pmus, unit) ?: unit);
}

static const char *description_of(json_t *entry)
{
	const char *brief = text_of(entry, "BriefDescription");

	return brief ? brief : text_of(entry, "PublicDescription");
}

static bool has_room(const struct hash_index *by_name, const char *name, uint32_t limit,
		     struct error *error)
{
	struct hash_probe probe = hash_probe(by_name, event_name_hash(name));
	unsigned namesakes = 0;

	for (uint32_t position; hash_next(&probe, &position);)
		namesakes++;
	if (namesakes >= NAMESAKE_LIMIT)
		return error_usage(error, "over %d have that name", NAMESAKE_LIMIT);
	return by_name->count < limit || error_usage(error, "there are over %" PRIu32, limit);
}

static bool add_event(struct catalog *catalog, json_t *entry, const char *name, struct error *error)
{
	const char *fixed = translate(fixed_counters, name),
		   *scale_unit = text_of(entry, "ScaleUnit");
	struct pmu_alias alias = { .scale = 1 };

	if (!fixed && !field_of(entry, "EventCode") && !field_of(entry, "UMask") &&
	    !field_of(entry, "ConfigCode") && !field_of(entry, "Unit"))
		return error_usage(error, "it has no EventCode");
	if (!has_room(&catalog->vendor_events.by_name, name, EVENT_LIMIT, error))
		return false;
	alias.terms = fixed ? mem_strdup(fixed) : terms_of(entry, error);
	if (!alias.terms)
		return false;
	if (scale_unit) {
		char *unit;
		const double scale = strtod(scale_unit, &unit);

		alias.scale = isnormal(scale) ? scale : 1;
		alias.unit = *unit ? mem_strdup(unit) : NULL;
	}
	alias.name = mem_strdup(name);
	vendor_events_add(
		&catalog->vendor_events,
		(struct vendor_event){ alias, pmu_of(entry), mem_strdup(description_of(entry)) });
	return true;
}

static bool add_metric(struct catalog *catalog, json_t *entry, const char *name,
		       struct error *error)
{
	autofree char *pmu = pmu_of(entry);
	const struct metric_definition definition = {
		.name = name,
		.expr = text_of(entry, "MetricExpr"),
		.scale_unit = text_of(entry, "ScaleUnit"),
		.description = description_of(entry),
		.groups = text_of(entry, "MetricGroup"),
		.pmu = pmu,
		.origin = METRIC_VENDOR,
	};

	if (!definition.expr)
		return error_usage(error, "it has no MetricExpr");
	if (!has_room(&catalog->metrics.by_name, name, METRIC_LIMIT, error))
		return false;
	metric_definitions_add(&catalog->metrics, definition);
	return true;
}

void vendor_entry_standardise(json_t *standards, json_t *entry)
{
	autofree char *key =
		lower_case(text_of(entry, "EventName") ?: text_of(entry, "MetricName") ?: "");

	if (json_object_size(entry) <= STANDARD_FIELD_LIMIT)
		json_object_set(standards, key, entry);
}

static void inherit(json_t *entry, const json_t *standards, const char *name)
{
	autofree char *key = lower_case(name);

	json_object_update_missing(entry, json_object_get(standards, key));
}

bool vendor_entry_add(struct catalog *catalog, const json_t *standards, json_t *entry, size_t index,
		      struct error *error)
{
	const char *standard = text_of(entry, "ArchStdEvent");

	if (standard)
		inherit(entry, standards, standard);

	const char *event = text_of(entry, "EventName"), *metric = text_of(entry, "MetricName");

	/* Without the standards, the usual events are still there: sysfs names them too. */
	if (standard && !event) {
		metric = metric ?: standard;
		if (!text_of(entry, "MetricExpr"))
			return true;
	}
	if (!event && !metric)
		return error_usage(error, "entry %zu has no EventName or MetricName", index + 1);
	if (field_of(entry, "ScaleUnit") && !json_is_string(field_of(entry, "ScaleUnit")))
		return error_usage(error, "the ScaleUnit of '%.200s' needs quotes, as in \"100%%\"",
				   event ? event : metric);
	if (event && !add_event(catalog, entry, event, error))
		return error_prefix(error, "event '%.200s'", event);
	if (metric && !add_metric(catalog, entry, metric, error))
		return error_prefix(error, "metric '%.200s'", metric);
	return true;
}
