#include "sources/pmu/vendor.h"

#include "core/base/text.h"
#include "core/pmu/events/scale.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#define BLANKS " \t"

enum {
	METRIC_LIMIT = 10000,
	EVENT_LIMIT = 100000,
	SAME_NAME_LIMIT = 64,	   /* entries of one name are searched linearly */
	STANDARD_FIELD_LIMIT = 32, /* they are copied to each entry that refers to the standard */
};

struct name_pair {
	const char *from, *to;
};

/* Any other Unit is the name of its PMU, less any "uncore_". */
static const struct name_pair unit_pmus[] = {
	{ "CBO", "uncore_cbox" },   { "SBO", "uncore_sbox" },	{ "QPI LL", "uncore_qpi" },
	{ "UPI LL", "uncore_upi" }, { "iMPH-U", "uncore_arb" }, { "L3PMC", "amd_l3" },
	{ "DFPMC", "amd_df" },	    { "UMCPMC", "amd_umc" },	{},
};

static const struct name_pair field_terms[] = {
	{ "AnyThread", "any" },
	{ "CounterMask", "cmask" },
	{ "EdgeDetect", "edge" },
	{ "Invert", "inv" },
	{ "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },
	{ "NodeType", "type" },
	{ "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" },
	{ "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },
	{ "ThreadMask", "threadmask" },
	{ "ConfigCode", "config" },
	{ "EventidCode", "eventid" },
	{},
};

/* Intel lists these by their fixed counter; the kernel wants the codes that any counter takes. */
static const struct name_pair fixed_counters[] = {
	{ "INST_RETIRED.ANY", "event=0xc0" },
	{ "CPU_CLK_UNHALTED.CORE", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.THREAD", "event=0x3c" },
	{ "CPU_CLK_UNHALTED.THREAD_ANY", "event=0x3c,any=1" },
	{ "CPU_CLK_UNHALTED.REF", "event=0x0,umask=0x3" },
	{},
};

static const char *translate(const struct name_pair *pairs, const char *from)
{
	for (; pairs->from; pairs++)
		if (strcasecmp(pairs->from, from) == 0)
			return pairs->to;
	return NULL;
}

/* Ignores case: missing a "Umask" would silently count a different event. */
static json_t *field_of(json_t *entry, const char *key)
{
	const char *each;
	json_t *value;

	json_object_foreach(entry, each, value)
	{
		/* The first letter rules out most keys without a call. */
		if ((*each | 0x20) == (*key | 0x20) && strcasecmp(each, key) == 0 &&
		    !json_is_null(value))
			return value;
	}
	return NULL;
}

/* NULL if it is absent or empty. */
static const char *text_of(json_t *entry, const char *key)
{
	const char *text = json_string_value(field_of(entry, key));

	return text && *text ? text : NULL;
}

/* In "0xB7, 0xBB" either code works, so this takes the first. Only hex: "1,5" may mean 1.5. */
static bool parse_choices(const char *text, uint64_t *first)
{
	autofree char *copy = mem_strdup(text);
	const bool is_list = strchr(text, ',');
	uint64_t other, *number = first;

	for (char *rest = copy, *item; (item = strsep(&rest, ",")); number = &other) {
		item = text_trim(item, BLANKS);
		if (!text_to_u64(item, 0, number) || (is_list && strncasecmp(item, "0x", 2) != 0))
			return false;
	}
	return true;
}

/* 0 if it is absent. */
static bool number_of(json_t *entry, const char *key, uint64_t *number, struct error *error)
{
	const json_t *value = field_of(entry, key);
	const char *text = json_string_value(value);

	*number = json_integer_value(value);
	if (text)
		return !text[strspn(text, BLANKS)] || parse_choices(text, number) ||
		       error_usage(error, "%s is '%.40s', not a number", key, text);
	return !value || (json_is_integer(value) && json_integer_value(value) >= 0) ||
	       error_usage(error, "%s is not a whole number", key);
}

/* NAN if it is absent. */
static bool latency_of(json_t *entry, double *cycles, struct error *error)
{
	static const char key[] = "RetirementLatencyMean";
	const json_t *value = field_of(entry, key);

	*cycles = value ? json_number_value(value) : NAN;
	return !value || (json_is_number(value) && *cycles >= 0) ||
	       error_usage(error, "%s must be a number of cycles, with no quotes", key);
}

static bool scale_of(json_t *entry, struct scale *scale, struct error *error)
{
	const char *text = text_of(entry, "ScaleUnit");

	return scale_parse(text, scale) ||
	       error_usage(error,
			   "ScaleUnit is '%.40s'; write a number above 0 and then a unit, as in "
			   "0.001k or 100%%",
			   text);
}

/* Trims the texts that are looked up or parsed. Any other type there would read as absent. */
static bool clean_texts(json_t *entry, struct error *error)
{
	static const char *const keys[] = { "EventName",   "MetricName",   "MetricExpr",
					    "MetricGroup", "ArchStdEvent", "ScaleUnit",
					    "Unit",	   "Filter" };

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		json_t *value = field_of(entry, keys[i]);
		autofree char *text = mem_strdup(json_string_value(value));

		if (text)
			json_string_set_nocheck(value, text_trim(text, BLANKS));
		else if (value)
			return error_usage(error, "%s is text, and needs quotes", keys[i]);
	}
	return true;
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
	if (!field_of(entry, "ConfigCode") && !field_of(entry, "EventidCode"))
		add_term(&terms, "event", code | code_high << 8);
	if (mask || mask_high)
		add_term(&terms, "umask", mask | mask_high << 8);
	if (msr)
		add_term(&terms, register_term(msr), value);
	for (const struct name_pair *field = field_terms; field->from; field++) {
		if (!number_of(entry, field->from, &value, error))
			return NULL;
		if (value)
			add_term(&terms, field->to, value);
	}
	const char *filter = text_of(entry, "Filter");

	if (!*terms)
		add_term(&terms, "config", 0);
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
	return text_of(entry, "BriefDescription") ?: text_of(entry, "PublicDescription");
}

static bool check_limits(const struct hash_index *by_name, const char *name, uint32_t limit,
			 struct error *error)
{
	struct hash_probe probe = hash_probe(by_name, event_name_hash(name));
	unsigned same_name = 0;

	for (uint32_t position; hash_next(&probe, &position);)
		same_name++;
	if (same_name >= SAME_NAME_LIMIT)
		return error_usage(error, "over %d have that name", SAME_NAME_LIMIT);
	return by_name->count < limit || error_usage(error, "there are over %" PRIu32, limit);
}

static bool add_event(struct catalog *catalog, json_t *entry, const char *name, struct error *error)
{
	const char *fixed = translate(fixed_counters, name);
	struct scale scale;
	double latency;

	if (!fixed && !field_of(entry, "EventCode") && !field_of(entry, "UMask") &&
	    !field_of(entry, "ConfigCode") && !field_of(entry, "Unit"))
		return error_usage(error, "it has no EventCode");
	if (!check_limits(&catalog->events.vendor_events.by_name, name, EVENT_LIMIT, error) ||
	    !scale_of(entry, &scale, error) || !latency_of(entry, &latency, error))
		return false;
	char *terms = fixed ? mem_strdup(fixed) : terms_of(entry, error);

	if (!terms)
		return false;
	vendor_events_add(&catalog->events.vendor_events,
			  (struct vendor_event){
				  { mem_strdup(name), terms, mem_strdup(scale.unit), scale.factor },
				  .pmu = pmu_of(entry),
				  .description = mem_strdup(description_of(entry)),
				  .retirement_latency = latency,
			  });
	return true;
}

static bool add_metric(struct catalog *catalog, json_t *entry, const char *name,
		       struct error *error)
{
	autofree char *pmu = pmu_of(entry);
	struct metric_definition definition = {
		.name = name,
		.expr = text_of(entry, "MetricExpr"),
		.description = description_of(entry),
		.groups = text_of(entry, "MetricGroup"),
		.pmu = pmu,
		.origin = METRIC_VENDOR,
	};

	if (!definition.expr)
		return error_usage(error, "it has no MetricExpr");
	if (!check_limits(&catalog->metrics.by_name, name, METRIC_LIMIT, error) ||
	    !scale_of(entry, &definition.scale, error))
		return false;
	metric_table_add(&catalog->metrics, definition);
	return true;
}

void vendor_add_standard(json_t *standards, json_t *entry)
{
	autofree char *key =
		lower_case(text_of(entry, "EventName") ?: text_of(entry, "MetricName") ?: "");

	if (json_object_size(entry) <= STANDARD_FIELD_LIMIT)
		json_object_set(standards, key, entry);
}

/* Intel's counter.json says how many counters each unit has. */
static bool describes_counters(json_t *entry)
{
	return field_of(entry, "CountersNumGeneric") || field_of(entry, "CountersNumFixed");
}

bool vendor_add_entry(struct catalog *catalog, const json_t *standards, json_t *entry, size_t index,
		      struct error *error)
{
	autofree char *standard = lower_case(text_of(entry, "ArchStdEvent") ?: "");

	if (*standard)
		json_object_update_missing(entry,
					   json_object_get(standards, text_trim(standard, BLANKS)));

	const bool is_clean = clean_texts(entry, error);
	const char *event = text_of(entry, "EventName"), *metric = text_of(entry, "MetricName");

	if (!is_clean)
		return event || metric ? error_prefix(error, "'%.200s'", event ?: metric)
				       : error_prefix(error, "entry %zu", index + 1);
	/* Without the standards, the usual events are still there: sysfs names them too. */
	if (*standard && !event) {
		metric = metric ?: text_of(entry, "ArchStdEvent");
		if (!text_of(entry, "MetricExpr"))
			return true;
	}
	if (!event && !metric)
		return describes_counters(entry) ||
		       error_usage(error, "entry %zu has no EventName or MetricName", index + 1);
	if (event && !add_event(catalog, entry, event, error))
		return error_prefix(error, "event '%.200s'", event);
	if (metric && !add_metric(catalog, entry, metric, error))
		return error_prefix(error, "metric '%.200s'", metric);
	return true;
}
