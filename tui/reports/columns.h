/* The columns of a table of samples, declared once for the screen and the reports. */
#pragma once

#include "core/base/numbers.h"
#include "core/query/baseline.h"
#include "core/query/keys.h"
#include "core/query/labels.h"

/* A row, and what it takes to read it. */
struct row_view {
	const struct table *table;
	const struct row *row;
	const struct labels *labels; /* NULL gives plain names */
	bool demangle;
};

/* Either a figure, which sorts downwards, or text, which sorts upwards. */
struct column {
	const char *title;
	const char *field; /* in JSON and CSV */

	double (*figure)(const struct row_view *view); /* NAN if it was not measured */
	int decimals;
	const char *suffix;

	/* Raw and to be freed; NULL if unknown. */
	char *(*text)(const struct column *column, const struct row_view *view);
	enum key key;
	bool is_id; /* text that is a number: a pid, a CPU */
};

extern const struct column share_column, cpu_column, children_column, samples_column, weight_column;
extern const struct column rate_column, hottest_column, origin_column, level_column;
/* What a row by pid brings. */
extern const struct column user_column, rss_column;

/* Of waits alone. */
extern const struct column waits_column, longest_column;
extern const struct column *const wait_columns[]; /* those two, and NULL */

/* The figures of a row in JSON and CSV, ending with NULL. */
extern const struct column *const figure_columns[];
/* Likewise, what tells runtimes' functions of one name apart. */
extern const struct column *const definition_columns[];

const struct column *key_column(enum key key);
/* Some columns mean another thing for waits. The event may be NULL. */
const char *column_title(const struct column *column, const struct sampled_event *event);

/* False unless the column names a function. */
bool column_function(const struct column *column, const struct row_view *view,
		     struct function *function);
/* What a person sees, not yet made printable. To be freed. */
char *column_format(const struct column *column, const struct row_view *view);
/* "(inlined)", "(partly inlined)" or "", for those copy_kinds. */
const char *inlining_text(unsigned copies);
/* The part of a table's stacks that could not be finished. */
double cut_percent(const struct table *table);

const struct column *measure_column(enum measure measure);
/* A figure of a comparison, and a difference of two. Shares are marked, as CPU% is the rule. */
struct number_text measure_text(enum measure measure, double value);
struct number_text change_text(enum measure measure, double difference);
/* Why the tables cannot be compared, to be freed; NULL if they can. */
char *why_incomparable(const struct table *now, const struct table *before, bool needs_stacks);
