/* Folded stacks, as flame graph tools read them: "comm;main;work 2004008". */
#include "core/base/text.h"
#include "core/query/calltree.h"
#include "core/query/namesakes.h"
#include "tui/reports/report.h"

#include <inttypes.h>

struct folded_writer {
	const struct report *report;
	FILE *out;
	const struct sampled_event *event; /* the one being written */
	struct idmap names;		   /* from a function's id to its escaped name */
	struct namesakes namesakes;
	ARRAY(char) line;
	ARRAY(size_t) starts; /* where in the line a node of each depth begins */
};

/* Readers take a number after a blank for a count, and a line that starts with # for a comment. */
static bool needs_escape(const char *name, const char *at)
{
	return *at == ';' || (*at == '#' && at == name) ||
	       (*at == ' ' && (at == name || !at[1 + strspn(at + 1, "0123456789.")]));
}

static char *escape(const char *raw)
{
	autofree char *name = text_printable(raw && *raw ? raw : "[unknown]");
	ARRAY(char) escaped = {};

	for (const char *at = name; *at; at++) {
		char code[sizeof("\\xNN")];
		const int length = needs_escape(name, at) ? sprintf(code, "\\x%02x", (uint8_t)*at)
							  : sprintf(code, "%c", *at);

		memcpy(array_extend(&escaped, length), code, length);
	}
	array_push(&escaped, '\0');
	return escaped.items;
}

static void add_frame(struct folded_writer *writer, const char *name)
{
	const size_t length = strlen(name);

	if (writer->line.count)
		array_push(&writer->line, ';');
	memcpy(array_extend(&writer->line, length), name, length);
}

static void add_text(struct folded_writer *writer, const char *raw)
{
	autofree char *name = escape(raw);

	add_frame(writer, name);
}

static void add_function(struct folded_writer *writer, const struct function *function)
{
	struct idmap_entry *known = idmap_put(&writer->names, function->id);

	if (!known->pointer) {
		autofree char *raw =
			namesakes_qualify(&writer->namesakes, function,
					  function_export_name(function, writer->report->demangle));

		known->pointer = escape(raw);
	}
	add_frame(writer, known->pointer);
}

static void write_node(const struct call_node *node, size_t depth, void *context)
{
	struct folded_writer *writer = context;

	writer->starts.count = depth + 1;
	writer->line.count = writer->starts.items[depth];
	switch (node->kind) {
	case CALL_ROOT:
		/* Weights of different events do not add up, so each event gets its own root. */
		if (writer->report->event_count > 1)
			add_text(writer, writer->event->name);
		break;
	case CALL_COMM:
		add_text(writer, node->comm);
		break;
	case CALL_CUT:
		add_frame(writer, CUT_FRAME_NAME);
		break;
	case CALL_FUNCTION:
		add_function(writer, &node->function);
		break;
	}
	array_push(&writer->starts, writer->line.count);
	if (node->self.weight) {
		fwrite(writer->line.items, 1, writer->line.count, writer->out);
		fprintf(writer->out, " %" PRIu64 "\n", node->self.weight);
	}
}

struct namesake_search {
	struct namesakes *namesakes;
	const struct interval *interval;
	bool *seen; /* for each of its stacks */
};

static void add_namesakes(const struct interval *interval, const struct cell *cell, void *context)
{
	struct namesake_search *search = context;

	if (interval != search->interval) {
		free(search->seen);
		search->seen = mem_alloc(interval->stacks.count, sizeof(*search->seen));
		search->interval = interval;
	}
	for (uint32_t at = cell->stack; at != NO_INDEX && !search->seen[at];
	     at = interval->stacks.items[at].parent) {
		search->seen[at] = true;
		namesakes_add(search->namesakes, interval, interval->stacks.items[at].location);
	}
}

/* Readers merge frames by name. Only the functions that are written count. */
static void find_namesakes(struct namesakes *namesakes, const struct report *report)
{
	struct namesake_search search = { .namesakes = namesakes };

	for (size_t i = 0; i < report->event_count; i++) {
		const struct query query =
			report_stack_query(report, FORMAT_FOLDED, report->events[i]);

		query_each_cell(&query, add_namesakes, &search);
	}
	free(search.seen);
	namesakes_finish(namesakes);
}

void report_write_folded(const struct report *report, FILE *out)
{
	struct folded_writer writer = { .report = report, .out = out };

	find_namesakes(&writer.namesakes, report);
	array_push(&writer.starts, 0);
	for (size_t i = 0; i < report->event_count; i++) {
		const struct query query =
			report_stack_query(report, FORMAT_FOLDED, report->events[i]);
		struct calltree tree;

		calltree_init(&tree, &query);
		writer.event = query.event;
		calltree_visit(&tree, write_node, &writer);
		calltree_deinit(&tree);
	}
	array_each(name, &writer.names.entries)
		free(name->pointer);
	idmap_deinit(&writer.names);
	namesakes_deinit(&writer.namesakes);
	array_free(&writer.line);
	array_free(&writer.starts);
}
