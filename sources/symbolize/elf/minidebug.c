#include "sources/symbolize/elf/minidebug.h"

#include <lzma.h>

enum {
	INNER_LIMIT = 256 << 20
};

bool minidebug_open(const struct layout *layout, struct elf_file *inner)
{
	autowindow struct window packed =
		layout_window(layout, layout_named(layout, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	ARRAY(uint8_t) bytes = {};

	if (!packed.size)
		return false;

	lzma_ret state = lzma_stream_decoder(&stream, INNER_LIMIT, 0);

	while (state == LZMA_OK && bytes.count < INNER_LIMIT) {
		if (!stream.avail_in) {
			const struct cursor input =
				window_at(&packed, stream.total_in, WINDOW_LIMIT);

			stream.next_in = input.at;
			stream.avail_in = input.left;
		}
		stream.next_out = array_extend(&bytes, WINDOW_LIMIT);
		stream.avail_out = WINDOW_LIMIT;
		state = lzma_code(&stream, LZMA_RUN);
		bytes.count = stream.total_out;
	}
	lzma_end(&stream);
	if (state != LZMA_STREAM_END)
		array_free(&bytes);
	return elf_file_from_memory(inner, bytes.items, bytes.count);
}
