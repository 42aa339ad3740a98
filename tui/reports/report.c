#include "tui/reports/report.h"

static const struct {
	const char *name, *extension;
	void (*write)(const struct report *report, FILE *out);
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "text", ".txt", report_write_text },
	[FORMAT_JSON] = { "json", ".json", report_write_json },
	[FORMAT_CSV] = { "csv", ".csv", report_write_csv },
	[FORMAT_FOLDED] = { "folded", ".folded", report_write_folded },
	[FORMAT_PPROF] = { "pprof", ".pb.gz", report_write_pprof },
};

const char *format_name(enum format format)
{
	return formats[format].name;
}

const char *format_extension(enum format format)
{
	return formats[format].extension;
}

void report_write(const struct report *report, enum format format, FILE *out)
{
	formats[format].write(report, out);
}
