#include "sources/symbolize/dwarf/child/protocol.h"

static void put_bytes(struct reply_writer *reply, const void *bytes, size_t size)
{
	memcpy(array_extend(&reply->bytes, size), bytes, size);
}

static void put_u32(struct reply_writer *reply, uint32_t number)
{
	put_bytes(reply, &number, sizeof(number));
}

/* Its number counts from 1, and NULL has 0. True if it is new, and so must follow. */
static bool put_number(struct reply_writer *reply, struct idmap *written, const void *item)
{
	struct idmap_entry *entry = item ? idmap_put(written, (uintptr_t)item) : NULL;
	const bool is_new = entry && !entry->number;

	if (is_new)
		entry->number = written->entries.count;
	put_u32(reply, entry ? entry->number : 0);
	return is_new;
}

static void put_text(struct reply_writer *reply, const char *text)
{
	if (put_number(reply, &reply->texts, text) && text)
		put_bytes(reply, text, strlen(text) + 1);
}

static void put_function(struct reply_writer *reply, const struct source_function *function)
{
	if (!put_number(reply, &reply->functions, function) || !function)
		return;
	put_text(reply, function->name);
	put_text(reply, function->file);
	put_u32(reply, function->line);
	put_u32(reply, function->external);
	put_bytes(reply, &function->copy, sizeof(function->copy));
	put_text(reply, function->copy_name);
}

void reply_add_frames(struct reply_writer *reply, const struct source_frame *frames, size_t count)
{
	put_u32(reply, count);
	for (size_t i = 0; i < count; i++) {
		put_function(reply, frames[i].function);
		put_text(reply, frames[i].file);
		put_u32(reply, frames[i].line);
	}
}

void reply_add_function(struct reply_writer *reply, uint64_t start, uint64_t end, const char *name)
{
	put_bytes(reply, (const uint64_t[]){ start, end }, 2 * sizeof(uint64_t));
	put_bytes(reply, name, strlen(name) + 1);
}

void reply_deinit(struct reply_writer *reply)
{
	array_free(&reply->bytes);
	idmap_deinit(&reply->texts);
	idmap_deinit(&reply->functions);
}

struct reply_reader {
	struct cursor from;
	struct frame_chains *chains;
	ARRAY(const char *) texts;
};

static const char *get_text(struct reply_reader *reader)
{
	const uint32_t number = cursor_u32(&reader->from);

	if (number == reader->texts.count + 1)
		array_push(&reader->texts, cursor_text(&reader->from));
	reader->from.failed |= number > reader->texts.count;
	return number && !reader->from.failed ? reader->texts.items[number - 1] : NULL;
}

static const struct source_function *get_function(struct reply_reader *reader)
{
	struct frame_chains *chains = reader->chains;
	const uint32_t number = cursor_u32(&reader->from);

	if (number == chains->functions.count + 1) {
		struct source_function *function = NEW(struct source_function);

		function->name = get_text(reader);
		function->file = get_text(reader);
		function->line = cursor_u32(&reader->from);
		function->external = cursor_u32(&reader->from);
		function->copy = cursor_u64(&reader->from);
		function->copy_name = get_text(reader);
		array_push(&chains->functions, function);
	}
	reader->from.failed |= number > chains->functions.count;
	return number && !reader->from.failed ? chains->functions.items[number - 1] : NULL;
}

static void get_chain(struct reply_reader *reader)
{
	uint32_t left = cursor_u32(&reader->from);

	reader->from.failed |= left > INLINE_DEPTH_LIMIT;
	while (!reader->from.failed && left--) {
		struct source_frame frame;

		frame.function = get_function(reader);
		frame.file = get_text(reader);
		frame.line = cursor_u32(&reader->from);
		reader->from.failed |= left && !(frame.function && frame.function->name);
		array_push(&reader->chains->frames, frame);
	}
	array_push(&reader->chains->ends, reader->chains->frames.count);
}

bool frame_chains_decode(struct frame_chains *chains, void *bytes, size_t size, size_t count)
{
	struct reply_reader reader = { cursor_over(bytes, size), .chains = chains };

	*chains = (struct frame_chains){ .bytes = bytes };
	while (count--)
		get_chain(&reader);
	array_free(&reader.texts);
	if (reader.from.failed)
		frame_chains_deinit(chains);
	return !reader.from.failed;
}

size_t frame_chains_get(const struct frame_chains *chains, size_t index,
			const struct source_frame **frames)
{
	if (index >= chains->ends.count || !chains->frames.count)
		return 0;

	const uint32_t start = index ? chains->ends.items[index - 1] : 0;

	*frames = &chains->frames.items[start];
	return chains->ends.items[index] - start;
}

void frame_chains_deinit(struct frame_chains *chains)
{
	array_each(function, &chains->functions)
		free(*function);
	array_free(&chains->functions);
	array_free(&chains->frames);
	array_free(&chains->ends);
	free(TAKE(chains->bytes));
}
