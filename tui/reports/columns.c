#include "tui/reports/columns.h"

#include "core/query/row_signals.h"

#include <math.h>

static double share(const struct row_view *view)
{
	return table_share(view->table, view->row->self.weight);
}

static double cpu_percent(const struct row_view *view)
{
	return table_cpu_percent(view->table, &view->row->self);
}

static double rate(const struct row_view *view)
{
	return table_measure(view->table, &view->row->self, MEASURE_RATE);
}

static double children_share(const struct row_view *view)
{
	return view->table->stack_weight ? table_share(view->table, view->row->children_weight)
					 : NAN;
}

static double samples(const struct row_view *view)
{
	return (double)view->row->self.samples;
}

static double weight(const struct row_view *view)
{
	return (double)view->row->self.weight;
}

/* perf's totals of waits have no count and no lengths. */
static double waits_per_second(const struct row_view *view)
{
	const bool is_known = view->row->longest || !view->row->self.weight;

	return is_known && view->table->seconds > 0
		       ? (double)view->row->waits / view->table->seconds
		       : NAN;
}

static double longest_wait(const struct row_view *view)
{
	return view->row->longest ?: NAN;
}

static char *key_text(const struct column *column, const struct row_view *view)
{
	if (column->key == KEY_DSO && view->labels)
		return mem_strdup(dso_label(view->labels, row_dso(view->row)));
	return row_text(view->row, column->key, view->demangle);
}

static char *hottest(UNUSED const struct column *column, const struct row_view *view)
{
	struct function function;

	return row_hottest(view->row, &function) ? function_text(&function, view->demangle) : NULL;
}

static char *origin(UNUSED const struct column *column, const struct row_view *view)
{
	const struct symbol_info *info = dso_symbol_info(row_dso(view->row));

	return mem_strdup(info ? info->origin : "loading");
}

static char *level(UNUSED const struct column *column, const struct row_view *view)
{
	const struct detail *detail = row_detail(view->row);

	return detail && detail->level ? mem_printf("%c", detail->level) : NULL;
}

static char *file(UNUSED const struct column *column, const struct row_view *view)
{
	struct function function;

	row_function(view->row, &function);
	return mem_strdup(function.file);
}

static char *first_line(UNUSED const struct column *column, const struct row_view *view)
{
	struct function function;

	row_function(view->row, &function);
	return function.first_line ? mem_printf("%u", function.first_line) : NULL;
}

static char *user(UNUSED const struct column *column, const struct row_view *view)
{
	return process_user(view->table, row_process_signals(view->table, view->row),
			    row_thread(view->row)->uid);
}

static double resident_bytes(const struct row_view *view)
{
	return signal_value(row_process_signals(view->table, view->row), SIGNAL_MEMORY);
}

static char *rss(UNUSED const struct column *column, const struct row_view *view)
{
	const double bytes = resident_bytes(view);

	return isnan(bytes) ? NULL : mem_printf("%.0f", bytes);
}

const struct column share_column = { "share", "percent", share, 1, .suffix = "%" };
const struct column cpu_column = { "CPU%", "cpu_percent", cpu_percent, .decimals = 1 };
const struct column children_column = { "children", "children_percent", children_share, 1,
					.suffix = "%" };
const struct column samples_column = { "samples", "samples", .figure = samples };
const struct column weight_column = { "weight", "weight", .figure = weight };
const struct column rate_column = { "events/s", .figure = rate };
const struct column hottest_column = { "hottest", "hottest", .text = hottest };
const struct column origin_column = { "symbols from", "symbols_from", .text = origin };
const struct column level_column = { "level", "level", .text = level };
const struct column user_column = { "user", "user", .text = user };
const struct column rss_column = { "rss", "rss", .text = rss, .is_id = true };

const struct column waits_column = { "waits/s", "waits_per_second", waits_per_second,
				     .decimals = 1 };
const struct column longest_column = { "longest", "longest_seconds", .figure = longest_wait };

const struct column *const wait_columns[] = { &waits_column, &longest_column, NULL };

const struct column *const figure_columns[] = {
	&samples_column, &weight_column, &share_column, &cpu_column, &children_column, NULL,
};

const struct column *const definition_columns[] = {
	&(const struct column){ .field = "file", .text = file },
	&(const struct column){ .field = "first_line", .text = first_line, .is_id = true },
	NULL,
};

const struct column *key_column(enum key key)
{
	static struct column columns[KEY_COUNT];
	const struct sort_key *declared = &key_table[key];

	if (!columns[key].text)
		columns[key] = (struct column){ declared->title, declared->name, .text = key_text,
						.key = key, .is_id = declared->is_number };
	return &columns[key];
}

const char *column_title(const struct column *column, const struct sampled_event *event)
{
	if (event && event->counts_bytes && (column == &rate_column || column == &weight_column))
		return column == &rate_column ? "bytes/s" : "bytes";
	if (!event_is_of_waits(event))
		return column->title;
	return column == &cpu_column	   ? "wait%"
	       : column == &hottest_column ? "waits in"
					   : column->title;
}

bool column_function(const struct column *column, const struct row_view *view,
		     struct function *function)
{
	if (column == &hottest_column)
		return row_hottest(view->row, function);
	if (column == key_column(column->key) && KEY_BIT(column->key) & CALLER_KEYS)
		return row_caller(view->row, column->key, function);
	if (column != key_column(KEY_SYMBOL) && column != key_column(KEY_FUNCTION))
		return false;
	row_function(view->row, function);
	return true;
}

char *column_format(const struct column *column, const struct row_view *view)
{
	struct function function;

	if (view->labels && column_function(column, view, &function))
		return namesakes_qualify(&view->labels->functions, &function,
					 column->text(column, view));
	if (column == &longest_column)
		return mem_strdup(number_latency(longest_wait(view)).text);
	if (column == &rss_column)
		return mem_strdup(number_bytes(resident_bytes(view)).text);
	if (column->text)
		return column->text(column, view) ?: mem_strdup("-");

	const double figure = column->figure(view);

	return mem_printf("%s%s", number_fixed(figure, column->decimals).text,
			  column->suffix && !isnan(figure) ? column->suffix : "");
}

const char *inlining_text(unsigned copies)
{
	return !(copies & COPY_INLINED) ? ""
	       : copies & COPY_COMPILED ? "(partly inlined)"
					: "(inlined)";
}

double cut_percent(const struct table *table)
{
	return 100.0 * (double)table->cut_weight / (double)table->stack_weight;
}

const struct column *measure_column(enum measure measure)
{
	return measure == MEASURE_CPU	 ? &cpu_column
	       : measure == MEASURE_RATE ? &rate_column
					 : &share_column;
}

struct number_text measure_text(enum measure measure, double value)
{
	struct number_text number =
		measure == MEASURE_RATE ? number_short(value) : number_fixed(value, 1);
	const size_t length = strlen(number.text);

	if (measure == MEASURE_SHARE)
		snprintf(number.text + length, sizeof(number.text) - length, "%%");
	return number;
}

struct number_text change_text(enum measure measure, double difference)
{
	const double size = fabs(difference) < 0.05 ? 0 : fabs(difference);
	struct number_text number;

	snprintf(number.text, sizeof(number.text), "%s%.20s",
		 size == 0	  ? ""
		 : difference > 0 ? "+"
				  : "-",
		 measure_text(measure, size).text);
	return number;
}

char *why_incomparable(const struct table *now, const struct table *before, bool needs_stacks)
{
	const char *earlier = table_lacks(before, needs_stacks);
	const char *missing = earlier ?: table_lacks(now, needs_stacks);

	return missing ? mem_printf("no comparison: the %s did not measure %s",
				    earlier ? "baseline" : "window", missing)
		       : NULL;
}
