/* A flame graph as one SVG file, with no script: a heading, and a graph and a legend for each
 * event. */
#include "core/base/text.h"
#include "tui/reports/contents.h"
#include "tui/reports/svg_parts.h"

#include <inttypes.h>

enum {
	PAGE_WIDTH = SVG_GRAPH_WIDTH + 2 * SVG_MARGIN,
	BYTE_LIMIT = 4 << 20, /* of all boxes: trackers refuse large files, and browsers crawl */
	SWATCH = 14,
	LONGEST_PHRASE = 400,
	MOST_LISTED = 8, /* of names in the scope, and of warnings */
};

struct svg_page {
	const struct report *report;
	struct labels labels;
	FILE *out;
	int y; /* where the next line goes */
};

/*
 * The page has a background of its own, so it reads well anywhere. All that matters is in
 * attributes, since some trackers remove the style sheet.
 */
static const char style_sheet[] =
	"<style>g:hover>rect{stroke:#000}@media(prefers-color-scheme:dark){"
	".page{fill:#1b1e23}.note{fill:#d4d8de}g:hover>rect{stroke:#fff}}</style>";

/* Where the printable text's first line ends: after a blank, if there is one. */
static const char *line_end(const char *text)
{
	const char *end = text, *blank = NULL;

	for (size_t columns = 0; *end; blank = end[-1] == ' ' ? end : blank) {
		const char *next = end;
		char character[8] = "";

		text_next_char(&next);
		columns += svg_columns(memcpy(character, end, next - end));
		if ((double)columns * SVG_COLUMN > SVG_GRAPH_WIDTH)
			return blank ?: end;
		end = next;
	}
	return end;
}

/* Takes the raw text, which may be NULL, and wraps it. */
static void put_note(struct svg_page *page, bool bold, char *raw)
{
	autofree char *text = text_printable(raw ?: "");

	for (const char *at = text, *end; *at; at = end) {
		end = line_end(at);

		autofree char *line = mem_strndup(at, end - at);

		page->y += SVG_ROW_HEIGHT;
		fprintf(page->out, "<text class=\"note\" x=\"%d\" y=\"%d\"%s>", SVG_MARGIN,
			page->y - 5, bold ? " font-weight=\"bold\"" : "");
		svg_put_text(page->out, line);
		fputs("</text>\n", page->out);
	}
	free(raw);
}

/* Does nothing if the phrase is NULL. */
static void add_phrase(char **text, const char *before, const char *phrase)
{
	if (!phrase)
		return;

	autofree char *earlier = *text;

	*text = mem_printf("%s%s%.*s%s", earlier ?: "",
			   before + (earlier ? 0 : strspn(before, ", ")), LONGEST_PHRASE, phrase,
			   strlen(phrase) > LONGEST_PHRASE ? "…" : "");
}

static void add_names(char **text, const char *before, const struct stringset *names)
{
	for (size_t i = 0; names && i < MIN(names->texts.count, MOST_LISTED + 1); i++)
		add_phrase(text, i ? " or " : before,
			   i < MOST_LISTED ? names->texts.items[i] : "others");
}

/* What was left out of the target, to be freed; NULL if nothing was. */
static char *scope_text(const struct report *report)
{
	const struct scope *scope = report->scope;
	const char *target = source_measured_target(session_source(report->session)) ?: "";
	char *text = NULL;

	add_phrase(&text, ", in ", report->scope_name);
	if (!report->scope_name) {
		autofree char *cpus = scope->cpus ? cpuset_list(scope->cpus) : NULL;
		autofree char *in_target = mem_printf("CPU %s", cpus ?: "");

		add_phrase(&text, ", only pid ",
			   scope->one_process ? number_fixed(scope->pid, 0).text : NULL);
		add_phrase(&text, ", only tid ",
			   scope->one_thread ? number_fixed(scope->tid, 0).text : NULL);
		add_phrase(&text, ", only cgroup ", scope->cgroup);
		add_phrase(&text, ", only CPU ", text_ends_with(target, in_target) ? NULL : cpus);
	}
	add_names(&text, ", only the command ", scope->comms);
	add_names(&text, ", only the DSO ", scope->dsos);
	add_names(&text, ", only the function ", scope->symbols);
	add_phrase(&text, ", without ", scope->hide_kernel ? "the kernel" : NULL);
	add_phrase(&text, ", without ", scope->hide_user ? "user space" : NULL);
	add_phrase(&text, ", without ",
		   scope->idle_threads ? "the threads that did not wake" : NULL);
	return text;
}

static char *title_text(const struct report *report)
{
	const struct source *source = session_source(report->session);
	char *title = mem_strdup("Flame graph");

	add_phrase(&title, " of ", source_measured_target(source) ?: "the whole system");
	add_phrase(&title, " on ", source->host);
	return title;
}

static char *totals_text(const struct table *totals)
{
	const struct sampled_event *event = totals->query.event;
	autofree char *weight = svg_weight_text(event, totals->total.weight);
	char *text = mem_printf("%s: %" PRIu64 " samples, %" PRIu64 " lost", event->name,
				totals->total.samples, totals->lost);

	if (!totals->total.weight)
		return text;
	add_phrase(&text, ", ", weight);
	if (totals->has_cpu_time) {
		add_phrase(&text, ", ",
			   number_fixed(table_cpu_percent(totals, &totals->total), 1).text);
		add_phrase(&text, " ", column_title(&cpu_column, event));
	}
	add_phrase(&text, ", ",
		   totals->scaled ? "estimated, as the event took turns on the PMU" : NULL);
	add_phrase(&text, ", ", totals->throttled ? "throttled by the kernel" : NULL);
	add_phrase(&text, ", ", totals->stack_weight ? NULL : "with no call stacks");
	return text;
}

static char *baseline_text(const struct report *report, const struct flame_graph *flame)
{
	if (!flame_graph_compares(flame))
		return why_incomparable(flame->totals, &flame->totals_before, true);

	autofree char *period = period_text(report->baseline);

	return mem_printf(
		"Change in %s since the baseline: %s. In all: %s", svg_measure_name(flame), period,
		change_text(flame->measure, flame_change(flame, flame->tree.nodes.items, 0)).text);
}

static void put_legend(struct svg_page *page, const struct svg_graph *graph)
{
	static const struct legend_entry {
		const char *text;
		enum flame_colour colour;
		unsigned shades;
	} plain[] = { { "native", FLAME_USER, FLAME_SHADES },
		      { "kernel", FLAME_KERNEL, FLAME_SHADES },
		      { "runtime", FLAME_RUNTIME, FLAME_SHADES },
		      { .text = "inlined" } },
	  compared[] = { { "grown", FLAME_MORE, CHANGE_SHADES },
			 { "shrunk", FLAME_LESS, CHANGE_SHADES },
			 { "no clear change", FLAME_NEUTRAL, 1 },
			 { .text = "inlined" } };
	const bool compares = flame_graph_compares(graph->flame);
	double x = SVG_MARGIN;

	for (size_t i = 0; i < COUNT_OF(plain); i++) {
		const struct legend_entry *entry = compares ? &compared[i] : &plain[i];
		const bool is_used = entry->shades ? compares || graph->colours >> entry->colour &
									 ((1U << entry->shades) - 1)
						   : graph->has_inlined;

		if (!is_used)
			continue;
		for (unsigned shade = 0; shade < CLAMP(entry->shades, 1, CHANGE_SHADES); shade++) {
			svg_put_box(page->out,
				    &(struct svg_box){ x, SWATCH, page->y, entry->colour + shade,
						       .inlined = !entry->shades });
			x += SWATCH;
		}
		fprintf(page->out, "<text class=\"note\" x=\"%.0f\" y=\"%d\">%s</text>\n",
			x + SVG_COLUMN, page->y + SVG_ROW_HEIGHT - 5, entry->text);
		x += (double)(strlen(entry->text) + 4) * SVG_COLUMN;
	}
	fprintf(page->out, "<text class=\"note\" x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n",
		SVG_MARGIN + SVG_GRAPH_WIDTH, page->y + SVG_ROW_HEIGHT - 5,
		"Callers are above their callees. Width is share; left to right is by name.");
}

/* The node that takes the whole width. */
static uint32_t put_zoom(struct svg_page *page, struct flame_graph *flame)
{
	uint32_t root = 0;

	if (page->report->zoom)
		call_path_follow(page->report->zoom, &flame->tree, &root);
	if (!root)
		return 0;

	const struct call_node *node = &flame->tree.nodes.items[root];
	autofree char *name = flame_node_text(node, page->report->demangle);
	char *text = mem_printf("Zoomed to %.1f%%", flame_share(flame, node->total.weight));

	add_phrase(&text, ": ", name);
	put_note(page, false, text);
	return root;
}

static void put_graph(struct svg_page *page, struct flame_graph *flame)
{
	const struct report *report = page->report;
	const uint32_t root = put_zoom(page, flame);

	page->y += SVG_ROW_HEIGHT / 3;

	struct svg_graph graph = { flame,
				   &page->labels,
				   report->demangle,
				   root,
				   .top = page->y + SVG_ROW_HEIGHT * 3 / 2,
				   .byte_limit = BYTE_LIMIT / report->event_count };
	autofree char *boxes = svg_graph_draw(&graph);

	put_legend(page, &graph);
	fputs(boxes, page->out);
	page->y = graph.bottom;
	if (graph.narrowest)
		put_note(
			page, false,
			mem_printf(
				"To keep the file small, boxes under %.2g%% of the width are left out.",
				100 * graph.narrowest / SVG_GRAPH_WIDTH));
	if (graph.too_deep)
		put_note(page, false,
			 mem_strdup("Deeper frames are left out. They count for their callers."));
}

static void put_event(struct svg_page *page, const struct sampled_event *event)
{
	const struct report *report = page->report;
	const struct query query = report_stack_query(report, FORMAT_SVG, event);
	CLEANUP(flame_graph_deinit) struct flame_graph flame;
	CLEANUP(table_deinit) struct table totals;

	table_init(&totals, &(struct query){ report->span, event, .scope = report->scope });
	flame_graph_init(&flame, &query, &totals, report->baseline);
	page->y += SVG_ROW_HEIGHT / 2;
	put_note(page, true, totals_text(&totals));
	if (report->baseline)
		put_note(page, false, baseline_text(report, &flame));
	if (totals.total.weight)
		put_graph(page, &flame);
	else
		put_note(page, false, mem_strdup("There is nothing to draw."));
}

/* Whoever gets the picture has not seen the terminal. */
static void put_warnings(struct svg_page *page)
{
	CLEANUP(notice_list_deinit) struct notice_list notices = {};

	notices_read(session_notices(page->report->session), &notices);
	page->y += SVG_ROW_HEIGHT / 2;
	for (size_t i = 0; i < MIN(notices.all.count, MOST_LISTED); i++) {
		char *text = NULL;

		if (notices.all.items[i].level >= NOTICE_WARNING)
			add_phrase(&text, "! ", notices.all.items[i].text);
		put_note(page, false, text);
	}
}

void report_write_svg(const struct report *report, FILE *out)
{
	autofree char *body = NULL;
	size_t size;
	struct svg_page page = { report, .out = mem_stream(&body, &size), .y = SVG_MARGIN };

	labels_init_across(&page.labels, report->baseline ?: &(struct span){}, report->span);
	put_note(&page, true, title_text(report));
	put_note(&page, false, period_text(report->span));
	put_note(&page, false, scope_text(report));
	for (size_t i = 0; i < report->event_count; i++)
		put_event(&page, report->events[i]);
	if (!report->event_count)
		put_note(&page, false, mem_strdup("Nothing was sampled."));
	put_warnings(&page);
	fclose(page.out);
	labels_deinit(&page.labels);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" xml:space=\"preserve\" font-size=\"12\" "
		"font-family=\"DejaVu Sans Mono,Menlo,Consolas,Liberation Mono,monospace\">\n"
		"<desc>Made by ptop " PTOP_VERSION "</desc>\n%s\n"
		"<rect class=\"page\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
		PAGE_WIDTH, page.y + SVG_MARGIN, PAGE_WIDTH, page.y + SVG_MARGIN, style_sheet,
		body);
}
