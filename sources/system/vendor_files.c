/* Events and metrics from the JSON that vendors publish for perf. */
#include "core/base/text.h"
#include "sources/system/pmus.h"
#include "sources/system/vendor_entry.h"

#include <dirent.h>

enum {
	FILE_LIMIT = 16 << 20
};

/* metricgroups.json only describes groups: it maps names to text. */
static bool describes_groups(json_t *root)
{
	const char *key;
	json_t *value;

	json_object_foreach(root, key, value) if (!json_is_string(value) ||
						  text_equal(key, "EventName") ||
						  text_equal(key, "MetricName")) return false;
	return json_is_object(root);
}

bool catalog_read_vendor_text(struct catalog *catalog, const char *text, size_t size,
			      struct error *error)
{
	const size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t fault;
	json_auto_t *root = json_loadb(text + mark, size - mark, 0, &fault);

	if (!root)
		return error_usage(error, "line %d, column %d: not JSON: %s", fault.line,
				   fault.column, fault.text);
	/* Intel's own files keep the list under a header. */
	const json_t *list = json_is_array(root) ? root : json_object_get(root, "Events");

	if (!json_is_array(list))
		return describes_groups(root) ||
		       error_usage(error, "expected a list of events and metrics, in [ ]");
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!vendor_entry_add(catalog, json_array_get(list, i), i, error))
			return false;
	return true;
}

static bool read_file(struct catalog *catalog, const char *path, struct error *error)
{
	autofclose FILE *file = fopen(path, "re");

	if (!file)
		return error_usage(error, "cannot open '%s': %m", path);
	autofree char *text =
		mem_resize(NULL, FILE_LIMIT + 1, 1); /* untouched pages cost nothing */
	const size_t size = fread(text, 1, FILE_LIMIT + 1, file);

	if (ferror(file))
		return error_usage(error, "cannot read '%s': %m", path);
	if (size > FILE_LIMIT)
		return error_usage(error, "'%s' is larger than %d MB", path, FILE_LIMIT >> 20);
	return catalog_read_vendor_text(catalog, text, size, error) ||
	       error_prefix(error, "%s", path);
}

static int is_json(const struct dirent *entry)
{
	const char *extension = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".json") == 0;
}

bool catalog_read_vendor_files(struct catalog *catalog, const char *path, struct error *error)
{
	struct dirent **entries;
	const int count = scandir(path, &entries, is_json, alphasort);
	bool ok = count > 0;

	if (count < 0)
		return read_file(catalog, path, error);
	if (!ok)
		error_usage(error, "'%s' holds no .json file; name the folder of one CPU model",
			    path);
	for (int i = 0; i < count; i++) {
		autofree char *file = mem_printf("%s/%s", path, entries[i]->d_name);

		ok = ok && read_file(catalog, file, error);
		free(entries[i]);
	}
	free(entries);
	return ok;
}
