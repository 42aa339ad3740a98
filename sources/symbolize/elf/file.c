#include "sources/symbolize/elf/file.h"

#include "core/base/cursor.h"

#include <byteswap.h>
#include <gelf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* Refuses extended numbering (over 65,535 headers): libelf allocates for any count given there. */
static bool has_plain_counts(const struct elf_file *file)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = {};

	elf_file_read(file, file->start, &header, sizeof(header));
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return (header.narrow.e_shnum || !header.narrow.e_shoff) &&
		       header.narrow.e_phnum != PN_XNUM;
	return (header.wide.e_shnum || !header.wide.e_shoff) && header.wide.e_phnum != PN_XNUM;
}

static void release(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->borrowed ? NULL : file->memory);
	if (file->image)
		munmap(file->image, file->size - file->start);
	close_on_exit(&file->fd);
}

void elf_file_fetch(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (file->image && offset >= file->start && offset < file->size)
		elf_file_read(file, offset, file->image + (offset - file->start), size);
}

static Elf *begin_member(struct elf_file *file)
{
	const size_t size = file->size - file->start;
	void *image = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	GElf_Ehdr header;

	if (image == MAP_FAILED)
		return NULL;
	file->image = image;
	elf_file_fetch(file, file->start, sizeof(header));

	/* Only its header tells where the rest of what libelf reads at the start is. */
	Elf *first = elf_memory(image, size);

	if (gelf_getehdr(first, &header)) {
		elf_file_fetch(file, file->start + header.e_phoff,
			       header.e_phnum * sizeof(GElf_Phdr));
		elf_file_fetch(file, file->start + header.e_shoff,
			       header.e_shnum * sizeof(GElf_Shdr));
	}
	elf_end(first);
	return elf_memory(image, size);
}

static bool begin(struct elf_file *file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_libelf);
	if (has_plain_counts(file))
		file->elf = file->memory  ? elf_memory(file->memory, file->size)
			    : file->start ? begin_member(file)
					  : elf_begin(file->fd, ELF_C_READ, NULL);
	if (file->elf && elf_kind(file->elf) == ELF_K_ELF)
		return true;
	release(file);
	*file = (struct elf_file){ .fd = -1 };
	return false;
}

bool elf_file_from_member(struct elf_file *file, int fd, uint64_t start)
{
	struct stat status;

	*file = (struct elf_file){ fd, .size = fd >= 0 && !fstat(fd, &status) ? status.st_size : 0,
				   .start = start };
	return fd >= 0 && begin(file);
}

bool elf_file_from_fd(struct elf_file *file, int fd)
{
	return elf_file_from_member(file, fd, 0);
}

bool elf_file_from_memory(struct elf_file *file, void *memory, size_t size)
{
	*file = (struct elf_file){ -1, .memory = memory, .size = size };
	return memory && begin(file);
}

bool elf_file_borrow_memory(struct elf_file *file, const void *memory, size_t size)
{
	*file = (struct elf_file){ -1, .memory = (void *)memory, .size = size, .borrowed = true };
	return memory && begin(file);
}

void elf_file_close(struct elf_file *file)
{
	if (file->elf)
		release(file);
	*file = (struct elf_file){ .fd = -1 };
}

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size)
{
	if (offset >= file->size)
		return 0;
	size = MIN(size, file->size - offset);
	if (file->memory) {
		memcpy(to, (const char *)file->memory + offset, size);
		return size;
	}
	const ssize_t got = pread(file->fd, to, size, (off_t)offset);

	return MAX(got, 0);
}

bool build_id_from_notes(struct build_id *id, const void *notes, size_t size, bool swapped)
{
	struct cursor cursor = cursor_over(notes, size);

	while (cursor.left) {
		uint32_t header[3]; /* the sizes of the name and of the value; the type */

		cursor_copy(&cursor, header, sizeof(header));
		for (size_t i = 0; swapped && i < COUNT_OF(header); i++)
			header[i] = bswap_32(header[i]);

		const char *name = cursor_bytes(&cursor, roundup((uint64_t)header[0], 4));
		const void *value = cursor_bytes(&cursor, header[1]);

		if (value && header[2] == NT_GNU_BUILD_ID && header[0] == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, header[0]) == 0 && header[1] <= BUILD_ID_LIMIT) {
			*id = (struct build_id){ .size = header[1] };
			memcpy(id->bytes, value, id->size);
			return id->size;
		}
		cursor_bytes(&cursor, -header[1] % 4);
	}
	return false;
}
