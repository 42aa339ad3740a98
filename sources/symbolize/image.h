/* One DSO's files and names. core/image.h says which thread calls what. */
#pragma once

#include "core/model/symbolizer.h"
#include "sources/symbolize/elf/file.h"

struct image *image_open(struct image_provider *provider, const struct image_use *use);
void image_seen(struct image *image, const struct image_use *use);
void image_close(struct image *image);
struct symbols *image_load(struct image *image, bool with_variables);
void image_read_names(struct image *image, const uint64_t *offsets, size_t count);
bool image_refresh(struct image *image);
void image_forget(struct image *image);
bool image_fetch(struct image *image, const _Atomic(bool) *cancelled);

/* Any thread but the collector may call these; each call gives a handle of its own. */
enum dso_kind image_kind(const struct image *image);
/* The very file that was mapped, or the vDSO. */
bool image_open_code(struct image *image, struct elf_file *file);
/* Whichever file has its DWARF: itself or a separate debug file. */
bool image_open_debug(struct image *image, struct elf_file *file);
/* The dwz file that a debug file refers to. */
bool image_open_debug_supplement(struct image *image, const struct elf_file *debug,
				 struct elf_file *file);
/*
 * The root directory of a process that ran it, as an O_PATH descriptor to close. For a recording it
 * is the symfs, or ptop's own. -1 if the process had another root than ptop's, and that is gone.
 */
int image_open_root(struct image *image);
/* A process that ran it, or NO_ID in a recording. It may have exited. */
int image_pid(struct image *image);
