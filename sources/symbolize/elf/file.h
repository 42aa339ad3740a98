/* An ELF file, open for reading. */
#pragma once

#include "core/model/record.h"

#include <libelf.h>

/* A libelf handle that belongs to one thread. It reads, and never maps, its file. */
struct elf_file {
	int fd;
	Elf *elf;
	void *memory; /* owned; the contents, if there is no descriptor */
	uint64_t size;
	bool borrowed; /* the memory is not its own */
	/*
	 * Of a member of an archive. The size, elf_file_read and a layout go by the archive's
	 * offsets. libelf cannot, so it works on an image that is blank but for what has been
	 * fetched.
	 */
	uint64_t start;
	char *image;
};

/* These take the descriptor, which may be -1, or the memory. A failure leaves nothing to close. */
bool elf_file_from_fd(struct elf_file *file, int fd);
bool elf_file_from_member(struct elf_file *file, int fd, uint64_t start);
bool elf_file_from_memory(struct elf_file *file, void *memory, size_t size);
/* The memory must outlast the file. */
bool elf_file_borrow_memory(struct elf_file *file, const void *memory, size_t size);
/* Accepts a zeroed file, and one whose descriptor was closed and set to -1. */
void elf_file_close(struct elf_file *file);
/* Returns how many bytes were read. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size);
/* Call this before libelf itself reads those bytes. */
void elf_file_fetch(const struct elf_file *file, uint64_t offset, uint64_t size);

/* Finds the GNU build id among notes in this machine's byte order, or in the other one. */
bool build_id_from_notes(struct build_id *id, const void *notes, size_t size, bool swapped);
