#include "tui/reports/report.h"

#include "tui/reports/contents.h"
#include "tui/reports/stream.h"

#include <strings.h>

static const struct {
	const char *name, *extension;
	void (*write)(const struct report *report, FILE *out);
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "text", ".txt", report_write_text },
	[FORMAT_JSON] = { "json", ".json", report_write_json },
	[FORMAT_CSV] = { "csv", ".csv", report_write_csv },
	[FORMAT_FOLDED] = { "folded", ".folded", report_write_folded },
	[FORMAT_PPROF] = { "pprof", ".pb.gz", report_write_pprof },
	[FORMAT_SVG] = { "svg", ".svg", report_write_svg },
	[FORMAT_PTOP] = { "ptop", ".ptop", NULL },
};

const char *format_name(enum format format)
{
	return formats[format].name;
}

const char *format_extension(enum format format)
{
	return formats[format].extension;
}

enum format format_of_path(const char *path)
{
	for (enum format format = 0; path && format < FORMAT_COUNT; format++) {
		const size_t length = strlen(path), suffix = strlen(formats[format].extension);

		if (length >= suffix &&
		    strcasecmp(path + length - suffix, formats[format].extension) == 0)
			return format;
	}
	return FORMAT_TEXT;
}

static bool has_stacks(const struct span *span)
{
	array_each(interval, &span->intervals)
		array_each(cell, &(*interval)->cells)
			if (cell->flags & CELL_HAS_STACK)
				return true;
	return false;
}

struct query report_stack_query(const struct report *report, enum format format,
				const struct sampled_event *event)
{
	/* A flat sample is one frame of a folded stack, and one location of pprof. */
	const enum key key = format != FORMAT_PPROF && !has_stacks(report->span)
				     ? KEY_SYMBOL
				     : session_stack_key(report->session);

	return (struct query){ report->span, event, report->scope, KEY_BIT(key), .children = true };
}

bool report_prepare(const struct report *report, enum format format)
{
	bool missing = false;

	if (format == FORMAT_PTOP)
		return stream_prepare(report->session, report->span);
	for (size_t i = 0; i < report->event_count; i++) {
		struct query query = format_is_of_stacks(format)
					     ? report_stack_query(report, format, report->events[i])
					     : report_query(report, report->events[i]);

		missing |= session_prepare(report->session, &query);
		if (report->baseline && format == FORMAT_SVG) {
			query.span = report->baseline;
			missing |= session_prepare(report->session, &query);
		}
	}
	return missing;
}

void report_write(const struct report *report, enum format format, FILE *out)
{
	formats[format].write(report, out);
}
