#include "tui/cli/list_output.h"

#include "core/base/text.h"
#include "core/pmu/events/modifiers.h"
#include "tui/reports/json_values.h"

#include <inttypes.h>

#define ROW "%-30s %-10s %-5s %s"

PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *raw = mem_vprintf(format, arguments);
	va_end(arguments);
	autofree char *line = text_printable(raw);
	size_t length = strlen(line);

	while (length && line[length - 1] == ' ')
		length--;
	printf("%.*s\n", (int)length, line);
}

void list_print_heading(void)
{
	print_line(ROW, "name", "kind", "works", "description");
}

static void print_part(const struct event_part *part)
{
	const struct event_code *code = &part->code;
	autofree char *cpus = part->bound ? cpuset_list(&part->cpus) : NULL;
	autofree char *more = mem_printf(", config1 0x%" PRIx64 ", config2 0x%" PRIx64,
					 code->config1, code->config2);

	print_line("    type %" PRIu32 ", config 0x%" PRIx64 "%s%s%s", code->type, code->config,
		   code->config1 || code->config2 ? more : "", cpus ? ", on CPUs " : "",
		   cpus ? cpus : "");
}

static void print_details(const struct listed *item)
{
	if (item->terms)
		print_line("    %s", item->terms);
	if (item->event)
		array_each(part, &item->event->parts)
			print_part(part);
	if (item->event && item->event->unit)
		print_line("    a count is %g %s", item->event->scale, item->event->unit);
	if (item->definition)
		print_line("    = %s", item->definition->expr);
	if (item->metric)
		array_each(id, &item->metric->ids.names.texts)
			print_line("    needs %s", *id);
	if (item->problem)
		print_line("    %s", item->problem);
}

static void print_text(const struct listed *item, bool detailed)
{
	const struct catalog_entry *entry = &item->entry;
	const char *otherwise = item->definition && !detailed ? item->definition->expr : "";
	autofree char *alias =
		entry->alias ? mem_printf(" (also %s)", entry->alias) : mem_strdup("");

	print_line(ROW "%s", entry->name, entry->family, item->available ? "yes" : "no",
		   entry->description ? entry->description : otherwise, alias);
	if (detailed)
		print_details(item);
}

/* Jansson's integers are signed, so the upper half is written as text. */
static json_t *json_of_config(uint64_t config)
{
	return config > INT64_MAX ? json_of_address(config) : json_integer((json_int_t)config);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, json_of_text(text));
}

static void set_code(json_t *object, const struct event_code *code)
{
	json_object_set_new(object, "type", code ? json_integer(code->type) : json_null());
	json_object_set_new(object, "config", code ? json_of_config(code->config) : json_null());
	if (code && (code->config1 || code->config2)) {
		json_object_set_new(object, "config1", json_of_config(code->config1));
		json_object_set_new(object, "config2", json_of_config(code->config2));
	}
	if (code && code->breakpoint_type)
		json_object_set_new(object, "bp_type", json_integer(code->breakpoint_type));
}

static json_t *json_of_parts(const struct event *event)
{
	json_t *parts = json_array();

	array_each(part, &event->parts) {
		json_t *object = json_object();

		set_code(object, &part->code);
		json_object_set_new(object, "cpus",
				    json_take_text(part->bound ? cpuset_list(&part->cpus) : NULL));
		json_array_append_new(parts, object);
	}
	return parts;
}

static void set_event(json_t *object, const struct event *event)
{
	const struct event_part *first = event && event->parts.count ? event->parts.items : NULL;

	set_code(object, first ? &first->code : NULL);
	if (!event)
		return;
	autofree char *letters = modifiers_letters(&event->modifiers);

	if (first && first->code.type <= EVENT_BREAKPOINT && first->code.type != EVENT_TRACEPOINT)
		json_object_set_new(
			object, "canonical",
			json_take_text(event_code_name(&first->code, &event->modifiers)));
	set_text(object, "modifiers", *letters ? letters : NULL);
	if (first && (first->bound || event->parts.count > 1))
		json_object_set_new(object, "parts", json_of_parts(event));
	set_text(object, "unit", event->unit);
	if (event->scale != 1)
		json_object_set_new(object, "scale", json_of_number(event->scale));
}

static void set_metric(json_t *object, const struct metric_definition *definition,
		       const struct metric *metric)
{
	set_text(object, "expr", definition->expr);
	json_object_set_new(object, "events", metric ? json_array() : json_null());
	set_text(object, "pmu", definition->pmu);
	set_text(object, "groups", definition->groups);
	if (!metric)
		return;
	array_each(id, &metric->ids.names.texts)
		json_array_append_new(json_object_get(object, "events"), json_of_text(*id));
	set_text(object, "unit", metric->unit);
	if (metric->scale != 1)
		json_object_set_new(object, "scale", json_of_number(metric->scale));
}

static void print_json(const struct listed *item)
{
	json_t *object = json_object();

	set_text(object, "kind", item->definition ? "metric" : "event");
	set_text(object, "name", item->entry.name);
	if (item->definition)
		set_metric(object, item->definition, item->metric);
	else
		set_event(object, item->event);
	json_object_set_new(object, "available", json_boolean(item->available));
	set_text(object, "family", item->definition ? NULL : item->entry.family);
	set_text(object, "alias", item->entry.alias);
	set_text(object, "terms", item->terms);
	set_text(object, "description", item->entry.description);
	set_text(object, "problem", item->problem);
	json_write_line(object, stdout);
}

void list_print(const struct listed *item, enum list_style style)
{
	if (style == LIST_JSON)
		print_json(item);
	else
		print_text(item, style == LIST_DETAILED);
}
