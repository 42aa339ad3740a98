#include "sources/symbolize/elf/archive.h"

#include "sources/symbolize/elf/layout.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
	SMALLEST_PAGE = 4096,
	LARGEST_PAGE = 65536,
	SEARCH_LIMIT = 256 << 20, /* from a member's start to its code */
	ZIP_HEADER_SIZE = 30,
	ZIP_LENGTHS = 26, /* where a local header has those of its name and its extra field */
};

bool elf_file_has_code_at(const struct elf_file *file, uint64_t offset)
{
	autolayout struct elf_layout layout = layout_read(file);

	array_each(load, &layout.segments) {
		const uint64_t first = load->p_offset - load->p_offset % LARGEST_PAGE;

		if (load->p_type == PT_LOAD && load->p_flags & PF_X &&
		    offset >= MAX(first, file->start) && offset < load->p_offset + load->p_filesz)
			return true;
	}
	return false;
}

static bool has_magic(int fd, uint64_t offset)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, (off_t)offset) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Going back page by page works for any format, and needs no directory to be trusted. */
static bool find_member(struct elf_file *file, int fd, uint64_t offset, uint64_t from)
{
	unsigned attempts = 16; /* a member's own data may hold ELF files */

	for (uint64_t at = from - from % SMALLEST_PAGE; at && from - at < SEARCH_LIMIT && attempts;
	     at -= SMALLEST_PAGE) {
		if (!has_magic(fd, at))
			continue;
		if (elf_file_from_member(file, fcntl(fd, F_DUPFD_CLOEXEC, 0), at) &&
		    elf_file_has_code_at(file, offset))
			return true;
		elf_file_close(file);
		attempts--;
	}
	return false;
}

bool archive_open_mapped(struct elf_file *file, int fd, uint64_t offset, _Atomic(uint64_t) *start)
{
	if (fd < 0 || has_magic(fd, 0))
		return elf_file_from_fd(file, fd);
	*file = (struct elf_file){ .fd = -1 };

	const uint64_t known = *start;
	const bool found = (known && find_member(file, fd, offset, known)) ||
			   find_member(file, fd, offset, offset);

	close(fd);
	*start = file->start;
	return found;
}

/* In a zip file a local header, the name and some padding come just before the contents. */
static char *zip_name(const struct elf_file *file)
{
	const size_t size = MIN(file->start, ZIP_HEADER_SIZE + 2 * UINT16_MAX);
	autofree char *bytes = mem_alloc(size, 1);

	elf_file_read(file, file->start - size, bytes, size);
	for (size_t back = ZIP_HEADER_SIZE; back <= size; back++) {
		const char *header = bytes + size - back;
		uint16_t lengths[2];

		memcpy(lengths, header + ZIP_LENGTHS, sizeof(lengths));
		if (memcmp(header, "PK\3\4", 4) == 0 &&
		    back - ZIP_HEADER_SIZE == (size_t)le16toh(lengths[0]) + le16toh(lengths[1]))
			return mem_strndup(header + ZIP_HEADER_SIZE, le16toh(lengths[0]));
	}
	return NULL;
}

char *archive_member_path(const struct elf_file *file, const char *archive)
{
	if (!file->start)
		return NULL;

	autofree char *name = zip_name(file);

	return name ? mem_printf("%s!/%s", archive, name)
		    : mem_printf("%s!0x%" PRIx64, archive, file->start);
}
