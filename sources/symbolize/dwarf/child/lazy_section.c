#include "sources/symbolize/dwarf/child/lazy_section.h"

#include "core/base/array.h"

#include <sys/mman.h>
#include <zlib.h>

enum {
	BLOCK_SIZE = 512 << 10, /* zlib's state at the start of each takes 40 KiB */
	LOADED_LIMIT = 64,	/* blocks */
};

struct lazy_block {
	z_stream start;
	bool loaded;
};

struct lazy_section {
	uint8_t *bytes;
	size_t size;
	struct lazy_block *blocks;
	size_t reached; /* the blocks whose start is known */
	size_t loaded;
	size_t first_kept; /* none before it is loaded */
};

struct lazy_section *lazy_section_create(struct cursor stream, size_t size)
{
	struct lazy_section *section = NEW(struct lazy_section);

	section->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (section->bytes == MAP_FAILED)
		abort();
	madvise(section->bytes, size, MADV_NOHUGEPAGE);
	section->size = size;
	section->blocks = mem_alloc(size / BLOCK_SIZE + 2, sizeof(*section->blocks));
	section->blocks->start.next_in = (Bytef *)stream.at;
	section->blocks->start.avail_in = MIN(stream.left, UINT32_MAX);
	section->reached = inflateInit(&section->blocks->start) == Z_OK;
	return section;
}

void lazy_section_destroy(struct lazy_section *section)
{
	if (!section)
		return;
	for (size_t i = 0; i < section->reached; i++)
		inflateEnd(&section->blocks[i].start);
	munmap(section->bytes, section->size);
	free(section->blocks);
	free(section);
}

struct cursor lazy_section_bytes(const struct lazy_section *section)
{
	return cursor_over(section->bytes, section->size);
}

static bool load_block(struct lazy_section *section, size_t index)
{
	struct lazy_block *block = &section->blocks[index];
	z_stream stream;

	if (inflateCopy(&stream, &block->start) != Z_OK)
		return false;
	stream.next_out = section->bytes + index * BLOCK_SIZE;
	stream.avail_out = MIN(BLOCK_SIZE, section->size - index * BLOCK_SIZE);
	inflate(&stream, Z_NO_FLUSH);
	block->loaded = !stream.avail_out;
	section->loaded += block->loaded;
	if (block->loaded && index + 1 == section->reached)
		section->reached += inflateCopy(&block[1].start, &stream) == Z_OK;
	inflateEnd(&stream);
	section->first_kept = MIN(section->first_kept, index);
	return block->loaded && index + 1 < section->reached;
}

bool lazy_section_load_more(struct lazy_section *section, struct cursor part)
{
	if (!part.left || !section->reached)
		return false;

	const size_t start = part.at - section->bytes;

	for (size_t i = start / BLOCK_SIZE; i * BLOCK_SIZE < start + part.left; i++)
		if (!section->blocks[i].loaded)
			return load_block(section, MIN(i, section->reached - 1));
	return false;
}

void lazy_section_drop_before(struct lazy_section *section, const uint8_t *at)
{
	const size_t end = MIN((size_t)(at - section->bytes) / BLOCK_SIZE, section->reached);

	for (; section->first_kept < end; section->first_kept++) {
		madvise(section->bytes + section->first_kept * BLOCK_SIZE, BLOCK_SIZE,
			MADV_DONTNEED);
		section->loaded -= section->blocks[section->first_kept].loaded;
		section->blocks[section->first_kept].loaded = false;
	}
}

void lazy_section_trim(struct lazy_section *section, struct cursor wanted)
{
	if (section && section->loaded > LOADED_LIMIT + wanted.left / BLOCK_SIZE)
		lazy_section_drop_before(section, section->bytes + section->size);
}
