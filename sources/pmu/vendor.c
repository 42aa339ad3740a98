/* Events and metrics from the JSON that vendors publish for perf. */
#include "core/base/text.h"
#include "sources/pmu/pmus.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <jansson.h>
#include <libgen.h>
#include <math.h>

enum {
	FILE_LIMIT = 16 << 20,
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
	{ "AnyThread", "any" },		{ "CounterMask", "cmask" },
	{ "EdgeDetect", "edge" },	{ "Invert", "inv" },
	{ "PortMask", "ch_mask" },	{ "FCMask", "fc_mask" },
	{ "NodeType", "type" },		{ "RdWrMask", "rdwrmask" },
	{ "EnAllCores", "enallcores" }, { "EnAllSlices", "enallslices" },
	{ "SliceId", "sliceid" },	{ "ThreadMask", "threadmask" },
	{ "ConfigCode", "config" },	{},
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

/* 0 if it is absent. In "0xB7, 0xBB" either code works, so this takes the first. */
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
	for (const struct name_pair *field = field_terms; field->from; field++) {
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
	const char *fixed = translate(fixed_counters, name),
		   *scale_unit = text_of(entry, "ScaleUnit");
	struct pmu_alias alias = { .scale = 1 };

	if (!fixed && !field_of(entry, "EventCode") && !field_of(entry, "UMask") &&
	    !field_of(entry, "ConfigCode") && !field_of(entry, "Unit"))
		return error_usage(error, "it has no EventCode");
	if (!check_limits(&catalog->events.vendor_events.by_name, name, EVENT_LIMIT, error))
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
		&catalog->events.vendor_events,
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
	if (!check_limits(&catalog->metrics.by_name, name, METRIC_LIMIT, error))
		return false;
	metric_table_add(&catalog->metrics, definition);
	return true;
}

/* Stores an entry under its name, for other entries to refer to as their ArchStdEvent. */
static void add_standard(json_t *standards, json_t *entry)
{
	autofree char *key =
		lower_case(text_of(entry, "EventName") ?: text_of(entry, "MetricName") ?: "");

	if (json_object_size(entry) <= STANDARD_FIELD_LIMIT)
		json_object_set(standards, key, entry);
}

/* An entry is an event, a metric, or both. The index is for messages. Standards may be NULL. */
static bool add_entry(struct catalog *catalog, const json_t *standards, json_t *entry, size_t index,
		      struct error *error)
{
	const char *standard = text_of(entry, "ArchStdEvent");

	if (standard) {
		autofree char *key = lower_case(standard);

		json_object_update_missing(entry, json_object_get(standards, key));
	}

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

struct vendor_reader {
	struct catalog *catalog; /* NULL while the standards themselves are read */
	json_t *standards;	 /* or NULL */
};

/* metricgroups.json only describes groups: it maps names to text. */
static bool describes_groups(json_t *root)
{
	const char *key;
	json_t *value;

	json_object_foreach(root, key, value) if (!json_is_string(value) ||
						  text_equal(key, "EventName") ||
						  text_equal(key, "MetricName")) return false;
	return json_is_object(root);
}

/* The entries, as an array; or NULL. */
static json_t *parse(const char *text, size_t size, struct error *error)
{
	const size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t fault;
	json_auto_t *root = json_loadb(text + mark, size - mark, 0, &fault);
	/* Intel's own files keep the list under a header. */
	json_t *list = json_is_array(root) ? root : json_object_get(root, "Events");

	if (json_is_array(list))
		return json_incref(list);
	if (describes_groups(root))
		return json_array();
	if (root)
		error_usage(error, "expected a list of events and metrics, in [ ]");
	else
		error_usage(error, "line %d, column %d: not JSON: %s", fault.line, fault.column,
			    fault.text);
	return NULL;
}

static bool read_text(const struct vendor_reader *reader, const char *text, size_t size,
		      struct error *error)
{
	json_auto_t *list = parse(text, size, error);

	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *entry = json_array_get(list, i);

		if (!reader->catalog)
			add_standard(reader->standards, entry);
		else if (!add_entry(reader->catalog, reader->standards, entry, i, error))
			return false;
	}
	return list;
}

bool catalog_read_vendor_text(struct catalog *catalog, const char *text, size_t size,
			      struct error *error)
{
	return read_text(&(struct vendor_reader){ .catalog = catalog }, text, size, error);
}

static bool read_file(const struct vendor_reader *reader, const char *path, struct error *error)
{
	autofclose FILE *file = fopen(path, "re");

	if (!file)
		return error_usage(error, "cannot open '%s': %m", path);
	autofree char *text =
		mem_resize(NULL, FILE_LIMIT + 1, 1); /* untouched pages cost nothing */
	const size_t size = fread(text, 1, FILE_LIMIT + 1, file);

	if (ferror(file))
		return error_usage(error, "cannot read '%s': %m", path);
	if (size > FILE_LIMIT)
		return error_usage(error, "'%s' is larger than %d MB", path, FILE_LIMIT >> 20);
	return read_text(reader, text, size, error) || error_prefix(error, "%s", path);
}

static int is_json(const struct dirent *entry)
{
	const char *extension = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".json") == 0;
}

static bool read_files(const struct vendor_reader *reader, const char *path, struct error *error)
{
	struct dirent **entries;
	const int count = scandir(path, &entries, is_json, alphasort);
	bool ok = count > 0;

	if (count < 0)
		return read_file(reader, path, error);
	if (!ok)
		error_usage(error, "'%s' holds no .json file; name the folder of one CPU model",
			    path);
	for (int i = 0; i < count; i++) {
		autofree char *file = mem_printf("%s/%s", path, entries[i]->d_name);

		ok = ok && read_file(reader, file, error);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

/* Arm's models lie in VENDOR/MODEL, and refer to standard entries at the top of that tree. */
bool catalog_read_vendor_files(struct catalog *catalog, const char *path, struct error *error)
{
	autofree char *inside = mem_printf("%s/.", path), *copy = mem_strdup(path);
	autofree char *top =
		mem_printf("%s/../..", access(inside, F_OK) == 0 ? path : dirname(copy));
	autofree char *landmark = mem_printf("%s/common-and-microarch.json", top);
	json_auto_t *standards = json_object();

	if (access(landmark, F_OK) == 0 &&
	    !read_files(&(struct vendor_reader){ NULL, standards }, top, error))
		return false;
	return read_files(&(struct vendor_reader){ catalog, standards }, path, error);
}
