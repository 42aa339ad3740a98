/* Finds and parses the JSON files that --pmu-events names. */
#include "core/base/text.h"
#include "sources/pmu/pmus.h"
#include "sources/pmu/vendor.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

enum {
	FILE_LIMIT = 16 << 20
};

struct vendor_reader {
	struct catalog *catalog; /* NULL while the standards themselves are read */
	json_t *standards;	 /* or NULL */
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

/* What people and editors commonly do to JSON. Jansson's position is just past the fault. */
static const char *explain(const char *text, size_t size, const json_error_t *fault)
{
	size_t end = MIN((size_t)fault->position, size);
	const char last = end ? text[--end] : '\0';

	while (end && isspace((uint8_t)text[end - 1]))
		end--;
	if (size >= 2 &&
	    (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] || !text[1]))
		return "it is UTF-16 or binary; save it as UTF-8";
	if (!end && json_error_code(fault) == json_error_premature_end_of_input &&
	    (!last || isspace((uint8_t)last)))
		return "it is empty";
	if (json_error_code(fault) != json_error_invalid_syntax)
		return fault->text;
	if (last == '/' || last == '#')
		return "JSON has no comments";
	if ((last == ']' || last == '}') && end && text[end - 1] == ',')
		return "JSON takes no comma before a closing bracket";
	return fault->text;
}

/* The entries, as an array; or NULL. */
static json_t *parse(const char *text, size_t size, struct error *error)
{
	const size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t fault;
	json_auto_t *root = json_loadb(text + mark, size - mark, 0, &fault);
	/* Intel's own files keep the list under a header. */
	json_t *list = json_is_array(root) ? root : json_object_get(root, "Events");

	if (json_is_array(list))
		return json_incref(list);
	if (describes_groups(root))
		return json_array();
	if (root)
		error_usage(error, "expected a list of events and metrics, in [ ]");
	else
		error_usage(error, "line %d, column %d: not JSON: %s", fault.line, fault.column,
			    explain(text + mark, size - mark, &fault));
	return NULL;
}

static bool read_text(const struct vendor_reader *reader, const char *text, size_t size,
		      struct error *error)
{
	json_auto_t *list = parse(text, size, error);

	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *entry = json_array_get(list, i);

		if (!reader->catalog)
			vendor_add_standard(reader->standards, entry);
		else if (!vendor_add_entry(reader->catalog, reader->standards, entry, i, error))
			return false;
	}
	return list;
}

bool catalog_read_vendor_text(struct catalog *catalog, const char *text, size_t size,
			      struct error *error)
{
	return read_text(&(struct vendor_reader){ .catalog = catalog }, text, size, error);
}

static bool read_file(const struct vendor_reader *reader, const char *path, struct error *error)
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
	return read_text(reader, text, size, error) || error_prefix(error, "%s", path);
}

static int is_json(const struct dirent *entry)
{
	const char *extension = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".json") == 0;
}

/* Adds to the count of files. A path that is no folder has none. */
static bool read_folder(const struct vendor_reader *reader, const char *path, size_t *files,
			struct error *error)
{
	struct dirent **entries = NULL;
	const int count = scandir(path, &entries, is_json, alphasort);
	bool ok = count >= 0 || errno == ENOENT || errno == ENOTDIR ||
		  error_usage(error, "cannot open '%s': %m", path);

	for (int i = 0; i < count; i++, ++*files) {
		autofree char *file = mem_printf("%s/%s", path, entries[i]->d_name);

		ok = ok && read_file(reader, file, error);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

/* What a system on a chip has beside its cores is in a folder called sys. */
static bool read_model(const struct vendor_reader *reader, const char *path, struct error *error)
{
	autofree char *system = mem_printf("%s/sys", path);
	size_t files = 0;

	return read_folder(reader, path, &files, error) &&
	       read_folder(reader, system, &files, error) &&
	       (files ||
		error_usage(error, "'%s' holds no .json file; name the folder of one CPU model",
			    path));
}

/* Arm's models lie in VENDOR/MODEL, and refer to standard entries at the top of that tree. */
static bool read_standards(json_t *standards, const char *folder, struct error *error)
{
	static const char *const tops[] = { "../..", "../../.." }; /* from the model; from sys */
	size_t files = 0;

	for (size_t i = 0; i < COUNT_OF(tops); i++) {
		autofree char *top = mem_printf("%s/%s", folder, tops[i]);
		autofree char *landmark = mem_printf("%s/common-and-microarch.json", top);

		if (access(landmark, F_OK) == 0)
			return read_folder(&(struct vendor_reader){ NULL, standards }, top, &files,
					   error);
	}
	return true;
}

bool catalog_read_vendor_files(struct catalog *catalog, const char *path, struct error *error)
{
	autofree char *copy = mem_strdup(path);
	json_auto_t *standards = json_object();
	const struct vendor_reader reader = { catalog, standards };
	struct stat status;
	const bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);

	return read_standards(standards, is_folder ? path : dirname(copy), error) &&
	       (is_folder ? read_model : read_file)(&reader, path, error);
}
