/* A span and a scope, written for a person or a program. */
#pragma once

#include "core/pmu/selection.h"
#include "core/query/call_path.h"
#include "core/query/keys.h"
#include "core/session.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_SVG,
	FORMAT_PTOP, /* intervals, not a report: stream.h writes it */
	FORMAT_COUNT
};

struct report {
	struct session *session;
	struct selection *selection; /* NULL for a recording, which has no counters */
	const struct span *span;
	const struct span *baseline;	/* text and SVG compare with it; or NULL */
	const struct span *last_second; /* for the findings of a shorter span; or NULL */
	const struct scope *scope;
	const char *scope_name; /* for a title; or NULL */
	struct call_path *zoom; /* the frame that takes a flame graph's whole width; or NULL */
	const struct sampled_event *const *events;
	size_t event_count;
	struct key_list keys;
	enum grouping grouping;
	size_t row_limit; /* 0 for all */
	bool demangle;
	bool continued; /* it follows another report in the same stream */
};

/* "json", as for --format; and ".json". */
const char *format_name(enum format format);
const char *format_extension(enum format format);
/* By the extension, in any letter case. Text where it is no format's, or the path is NULL. */
enum format format_of_path(const char *path);

static inline bool format_is_of_stacks(enum format format)
{
	return format == FORMAT_FOLDED || format == FORMAT_PPROF || format == FORMAT_SVG;
}

/* The query behind an event's stacks in such a format. */
struct query report_stack_query(const struct report *report, enum format format,
				const struct sampled_event *event);
/* Asks for the lines, inlined frames and variables that it needs. True if any is missing. */
bool report_prepare(const struct report *report, enum format format);

/* The caller checks the stream for errors. */
void report_write(const struct report *report, enum format format, FILE *out);
void report_write_text(const struct report *report, FILE *out);
void report_write_json(const struct report *report, FILE *out);
void report_write_csv(const struct report *report, FILE *out);
void report_write_folded(const struct report *report, FILE *out);
void report_write_pprof(const struct report *report, FILE *out);
void report_write_svg(const struct report *report, FILE *out);
