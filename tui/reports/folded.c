/* Folded stacks, as flame graph tools read them: "comm;main;work 2004008". */
#include "core/base/text.h"
#include "core/query/calltree.h"
#include "tui/reports/formats.h"
#include "tui/reports/frame_names.h"

#include <inttypes.h>

struct folder {
	const struct report *report;
	FILE *out;
	struct idmap names; /* from a function's id to its escaped name */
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

static void add_frame(struct folder *folder, const char *name)
{
	const size_t length = strlen(name);

	if (folder->line.count)
		array_push(&folder->line, ';');
	memcpy(array_extend(&folder->line, length), name, length);
}

static void add_text(struct folder *folder, const char *raw)
{
	autofree char *name = escape(raw);

	add_frame(folder, name);
}

static void add_function(struct folder *folder, const struct function *function)
{
	struct idmap_entry *known = idmap_put(&folder->names, function->id);

	if (!known->pointer) {
		autofree char *raw = frame_name(function, folder->report->demangle);

		known->pointer = escape(raw);
	}
	add_frame(folder, known->pointer);
}

static void write_node(struct folder *folder, const struct call_node *node,
		       const struct sampled_event *event)
{
	folder->starts.count = node->depth + 1;
	folder->line.count = folder->starts.items[node->depth];
	switch (node->kind) {
	case CALL_ROOT:
		/* Weights of different events do not add up, so each gets a tower of its own. */
		if (folder->report->event_count > 1)
			add_text(folder, event->name);
		break;
	case CALL_COMM:
		add_text(folder, node->comm);
		break;
	case CALL_CUT:
		add_frame(folder, CUT_FRAME_NAME);
		break;
	case CALL_FUNCTION:
		add_function(folder, &node->function);
		break;
	}
	array_push(&folder->starts, folder->line.count);
	if (node->self.weight) {
		fwrite(folder->line.items, 1, folder->line.count, folder->out);
		fprintf(folder->out, " %" PRIu64 "\n", node->self.weight);
	}
}

/* Depth first. NO_INDEX after the last node. */
static uint32_t next_node(const struct call_node *nodes, uint32_t at)
{
	if (nodes[at].first_child != NO_INDEX)
		return nodes[at].first_child;
	while (at != NO_INDEX && nodes[at].next_sibling == NO_INDEX)
		at = nodes[at].parent;
	return at == NO_INDEX ? NO_INDEX : nodes[at].next_sibling;
}

void report_write_folded(const struct report *report, FILE *out)
{
	struct folder folder = { .report = report, .out = out };

	array_push(&folder.starts, 0);
	for (size_t i = 0; i < report->event_count; i++) {
		const struct query query = { report->span, report->events[i],
					     .scope = report->scope };
		struct calltree tree;

		calltree_init(&tree, &query);
		for (uint32_t at = 0; at != NO_INDEX; at = next_node(tree.nodes.items, at))
			write_node(&folder, &tree.nodes.items[at], query.event);
		calltree_deinit(&tree);
	}
	array_each(name, &folder.names.entries)
		free(name->pointer);
	idmap_deinit(&folder.names);
	array_free(&folder.line);
	array_free(&folder.starts);
}
