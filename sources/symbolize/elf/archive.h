/* ELF files that are mapped from inside an archive, where they lie uncompressed at a page's start.
 */
#pragma once

#include "sources/symbolize/elf/file.h"

/*
 * Opens the ELF file that a mapping of code is of: the descriptor's own, or else the member that
 * has code at that offset. Takes the descriptor. Keep start, 0 at first, to spare the next search.
 */
bool archive_open_mapped(struct elf_file *file, int fd, uint64_t offset, _Atomic(uint64_t) *start);
/* Whether an executable segment has bytes in the page at that offset, or would be mapped with it.
 */
bool elf_file_has_code_at(const struct elf_file *file, uint64_t offset);
/* "app.apk!/lib/libz.so", to be freed; NULL if the file is no member. */
char *archive_member_path(const struct elf_file *file, const char *archive);
