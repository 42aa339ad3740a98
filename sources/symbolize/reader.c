/* Listings and source lines of one DSO. Its DWARF is read when first needed, and then kept. */
#include "sources/symbolize/reader.h"
#include "core/base/idmap.h"
#include "core/base/text.h"
#include "sources/symbolize/cfi/elf_cfi.h"
#include "sources/symbolize/disasm/instructions.h"
#include "sources/symbolize/dwarf/lines.h"
#include "sources/symbolize/image.h"
#include "sources/symbolize/jit/java.h"
#include "sources/symbolize/state.h"

#include <limits.h>

struct code_reader {
	struct image *image;
	struct debug_info *info;
	bool info_sought;
	struct stringset paths;
	/* From an address to its path's number and, in the low half, its line. */
	struct idmap found;
};

struct code_reader *code_reader_open(struct image *image, struct code_reader *old)
{
	struct code_reader *reader = old ?: NEW(struct code_reader);

	reader->image = image;
	debug_info_close(TAKE(reader->info));
	reader->info_sought = false;
	return reader;
}

void code_reader_close(struct code_reader *reader)
{
	debug_info_close(reader->info);
	stringset_deinit(&reader->paths);
	idmap_deinit(&reader->found);
	free(reader);
}

static bool may_have_dwarf(const struct code_reader *reader)
{
	const enum dso_kind kind = image_kind(reader->image);

	return kind == DSO_FILE || kind == DSO_VDSO;
}

static bool seek_info(struct code_reader *reader, struct error *error)
{
	reader->info_sought = true;
	if (reader->info)
		return true;

	struct elf_file debug, supplement = { .fd = -1 };

	if (image_open_debug(reader->image, &debug))
		image_open_debug_supplement(reader->image, &debug, &supplement);
	reader->info = debug_info_open(debug, supplement, error);
	return reader->info;
}

/* Where the process's user is not known, the one who answers for the paths is the file's owner. */
static int reading_user(const struct code_reader *reader, int uid)
{
	if (uid != NO_ID)
		return uid;
	return geteuid() == 0 ? debug_info_status(reader->info)->st_uid : geteuid();
}

struct listing *code_reader_annotate(struct code_reader *reader, const struct symbols *symbols,
				     uint64_t start, uint64_t end, int uid)
{
	struct listing *listing = NEW(struct listing);
	struct error error;

	CLEANUP(elf_file_close) struct elf_file file;

	image_open_code(reader->image, &file);
	instructions_add(
		listing,
		&(struct code_origin){ image_kind(reader->image), &file, image_pid(reader->image) },
		symbols, start, end);
	if (!listing->instructions.count || !may_have_dwarf(reader))
		return listing;
	/* Anew each time, since a debug file may have been installed or fetched. */
	if (!seek_info(reader, &error)) {
		listing_remark(listing, "%s", error.text);
		return listing;
	}

	autoclose const int root = image_open_root(reader->image);

	lines_add(listing, reader->info,
		  &(struct source_reader){ root, reading_user(reader, uid),
					   image_pid(reader->image) });
	return listing;
}

/* Less each "." and "..", since units in different folders reach one header by different ways. */
static char *plain_path(Dwarf_Die *unit, const char *file)
{
	autofree char *path = unit_file_path(unit, file);
	char *plain = mem_alloc(strlen(path) + 1, 1), *rest;
	char *const root = stpcpy(plain, *path == '/' ? "/" : ""), *end = root;

	for (const char *name = strtok_r(path, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (text_equal(name, ".."))
			end = memrchr(root, '/', end - root) ?: root;
		else if (!text_equal(name, "."))
			end = stpcpy(stpcpy(end, end == root ? "" : "/"), name);
	}
	*end = '\0';
	return plain;
}

static const struct idmap_entry *find_line(struct code_reader *reader, uint64_t address)
{
	struct source_place place;
	struct error error;
	Dwarf_Die unit;

	if (!reader->info_sought && may_have_dwarf(reader))
		seek_info(reader, &error);
	if (!reader->info || !debug_info_find_unit(reader->info, address, &unit) ||
	    !unit_find_line(&unit, address, &place))
		return NULL;

	autofree char *path = plain_path(&unit, place.file);

	if (strlen(path) >= PATH_MAX)
		return NULL;

	struct idmap_entry *line = idmap_put(&reader->found, address);

	line->number = (uint64_t)stringset_add(&reader->paths, path) << 32 | place.line;
	return line;
}

char *code_reader_source_line(struct code_reader *reader, uint64_t address)
{
	const struct idmap_entry *line =
		idmap_find(&reader->found, address) ?: find_line(reader, address);

	return line ? mem_printf("%s:%u", reader->paths.texts.items[line->number >> 32],
				 (uint32_t)line->number)
		    : NULL;
}

struct cfi_table *code_open_rules(struct image *image)
{
	CLEANUP(elf_file_close) struct elf_file code = {}, debug = {};

	if (image->kind == DSO_JIT)
		return java_open_cfi(image_pid(image), image->state->options.notices);
	if (!image_open_code(image, &code))
		return NULL;
	image_open_debug(image, &debug);
	return elf_cfi_open(&code, &debug, image->kind == DSO_VDSO);
}
