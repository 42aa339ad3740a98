/* The DWARF parser, and ptop's decoder of its replies. The input is an ELF file, and a reply. */
#include "sources/symbolize/dwarf/child/parser.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

enum {
	FUNCTION_LIMIT = 16,
	ADDRESS_LIMIT = 64, /* of one function */
};

struct fuzzed_files {
	struct dwarf_files base;
	struct cursor input;
	ARRAY(uint64_t) starts;
};

/* The input is its own dwz file, package and split unit. */
static struct cursor open_input(struct dwarf_files *base, enum dwarf_file_kind kind UNUSED,
				const char *path UNUSED)
{
	return CONTAINER_OF(base, struct fuzzed_files, base)->input;
}

static void keep_pages(struct dwarf_files *base UNUSED)
{
}

static void note_function(void *context, uint64_t start, uint64_t end, const char *name)
{
	struct fuzzed_files *files = context;

	assert(start < end && name);
	if (files->starts.count < FUNCTION_LIMIT)
		array_push(&files->starts, start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzzed_files files = { { open_input, keep_pages },
				      .input = cursor_over(data, size) };
	struct dwarf_parser *parser = parser_create(&files.base, size % 2);
	CLEANUP(reply_deinit) struct reply_writer reply = {};
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	struct frame_chains chains;

	parser_each_function(parser, note_function, &files);
	array_each(start, &files.starts)
		for (uint64_t i = 0; i < ADDRESS_LIMIT; i += 4)
			reply_add_frames(&reply, frames,
					 parser_find_frames(parser, *start + i, frames));

	const bool decoded =
		frame_chains_decode(&chains, mem_copy(reply.bytes.items, reply.bytes.count),
				    reply.bytes.count, files.starts.count * ADDRESS_LIMIT / 4);

	assert(decoded);
	frame_chains_deinit(&chains);
	frame_chains_decode(&chains, mem_copy(data, size), size, 2);
	frame_chains_deinit(&chains);
	parser_destroy(parser);
	array_free(&files.starts);
	return 0;
}
