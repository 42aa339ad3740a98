/* The parts of an SVG flame graph: text that is safe in XML, boxes, and one event's graph. */
#pragma once

#include "core/query/call_path.h"
#include "core/query/labels.h"
#include "tui/reports/flame_graph.h"

/* In pixels. */
enum {
	SVG_MARGIN = 10,
	SVG_GRAPH_WIDTH = 1180,
	SVG_ROW_HEIGHT = 18,
};

/* A column of the usual monospace fonts, at 12 pixels. */
#define SVG_COLUMN 7.23

/* Writes raw text as printable character data. */
void svg_put_text(FILE *out, const char *raw);
/* The columns of printable text, never too few. */
size_t svg_columns(const char *text);

struct svg_box {
	double x, width;
	int y;
	enum flame_colour colour;
	bool inlined;
	const char *name; /* raw; as much of it as fits is shown */
	bool dotted;	  /* as for name_shorten_dotted */
};

void svg_put_box(FILE *out, const struct svg_box *box);

struct svg_graph {
	struct flame_graph *flame;
	const struct labels *labels;
	bool demangle;
	uint32_t root; /* the node that takes the whole width */
	int top;
	size_t byte_limit;

	/* Results. */
	int bottom;
	uint32_t colours; /* a bit for each that is used */
	bool has_inlined;
	double narrowest; /* in pixels, if the limit of bytes left out narrower boxes; else 0 */
	bool too_deep;	  /* the deepest rows were left out */
};

/* Returns the elements of its boxes, to be freed. */
char *svg_graph_draw(struct svg_graph *graph);
/* In the event's own unit: "1.2 s", "3.4 MB", "18k page-faults". To be freed. */
char *svg_weight_text(const struct sampled_event *event, uint64_t weight);
/* "CPU%", "events/s" or "share". */
const char *svg_measure_name(const struct flame_graph *flame);
