#include "core/collect/data_address.h"

/* A loaded image has a handful of mappings, so no search for its parts needs to go further. */
enum {
	IMAGE_MAPPINGS = 24
};

static bool same_file(const struct mapping *a, const struct mapping *b)
{
	const struct dso *x = mapping_dso(a), *y = mapping_dso(b);

	return x && y && x->kind == DSO_FILE && y->kind == DSO_FILE && x->id.inode == y->id.inode &&
	       x->id.major == y->id.major && x->id.minor == y->id.minor;
}

/*
 * A loader first maps the file over the image's whole extent, never for writing, and then the
 * segments over that. What is left of the first mapping fills the gaps between them.
 */
static bool fills_gap(const struct space *space, const struct mapping *at)
{
	const struct mapping *head = space_find(space, at->start - at->offset);

	return !(at->flags & MAPPING_WRITE) && same_file(head, at) && head->offset == 0;
}

/* The mapping of the image's first byte; or NULL. */
static const struct mapping *find_head(const struct space *space, const struct mapping *part)
{
	const struct mapping *first = NULL, *at = part;
	bool below_code = false;

	for (int i = 0; i < IMAGE_MAPPINGS && at; i++, at = space_before(space, at->start)) {
		/* Any segment of data may end in zeros, and another follow. */
		if (!at->mapped && !below_code)
			continue;
		if (!same_file(at, part))
			break;
		below_code |= at->flags & MAPPING_EXEC;
		/* In a small file several segments start on the first page, so take the lowest. */
		if (at->offset == 0)
			first = at;
		else if (first && !fills_gap(space, at))
			break;
	}
	return first;
}

/*
 * Finds where the image that a mapping belongs to was loaded, and a mapping of its code: that is
 * the DSO whose symbols are known to be of this very file. NULL if it is plain data.
 */
static const struct mapping *find_image(const struct space *space, const struct mapping *part,
					uint64_t *base)
{
	const struct mapping *first = find_head(space, part), *code = NULL, *at = first;

	for (int i = 0; i < IMAGE_MAPPINGS && !code && same_file(at, part); i++) {
		if (at->flags & MAPPING_EXEC)
			code = at;
		at = space_after(space, at->start);
	}
	if (code)
		*base = first->start;
	return code;
}

/* .bss is anonymous memory that follows the last of a file's mappings. */
static const struct mapping *file_before(const struct space *space, const struct mapping *anonymous)
{
	const struct mapping *at = anonymous;

	for (int i = 0; i < IMAGE_MAPPINGS && at && !at->mapped; i++)
		at = at->flags & MAPPING_NOT_BSS ? NULL : space_find(space, at->start - 1);
	return at && at->mapped ? at : NULL;
}

/*
 * The kernel reports neither munmap nor mremap, so memory can move to where a file seems to be
 * mapped. In a process that has done so, a file counts only if the last reading had it.
 */
static bool is_doubtful(const struct process *process, const struct mapping *mapping, uint64_t time)
{
	if (mapping->flags & MAPPING_MOVED && time < mapping->seen)
		return true;
	return process->moves_memory && mapping->mapped && !(mapping->flags & MAPPING_EXEC) &&
	       mapping->seen != process->data_seen;
}

static char level_of(enum cpu_mode mode)
{
	switch (mode) {
	case MODE_GUEST_KERNEL:
		return 'g';
	case MODE_GUEST_USER:
		return 'u';
	case MODE_HYPERVISOR:
		return 'H';
	default:
		return '\0';
	}
}

const struct mapping *data_address_locate(const struct machine *machine,
					  const struct process *process,
					  const struct record *record, struct data_address *found)
{
	const struct record_sample *sample = &record->sample;
	const uint64_t address = sample->data_address;
	const struct mapping *mapping = space_find(&process->space, address);
	struct detail *detail = &found->detail;
	uint64_t base = 0;

	*found = (struct data_address){ .detail = { NO_INDEX, process->pid, address, NO_INDEX,
						    .level = level_of(sample->mode) } };
	if (detail->level)
		return NULL;
	if (!mapping || is_doubtful(process, mapping, record->time)) {
		mapping =
			sample->mode == MODE_KERNEL ? space_find(&machine->kernel, address) : NULL;
		detail->level = mapping ? 'k' : 'X';
		if (mapping) {
			detail->pid = NO_ID;
			found->in_image = true;
			found->image_offset = address;
		}
		return mapping;
	}

	const bool in_file = mapping->mapped && mapping->mapped->dso->kind == DSO_FILE;
	const bool shared = (mapping->flags & (MAPPING_SHARED | MAPPING_EXEC)) == MAPPING_SHARED;
	const struct mapping *file = in_file ? mapping : file_before(&process->space, mapping);
	const struct mapping *code = file && !shared && !is_doubtful(process, file, record->time)
					     ? find_image(&process->space, file, &base)
					     : NULL;

	detail->level = in_file && shared ? 's' : '.';
	if (in_file) {
		detail->pid = NO_ID;
		detail->offset = address - mapping->start + mapping->offset;
	}
	if (code) {
		found->in_image = true;
		found->image_offset = address - base;
		return code;
	}
	return in_file ? mapping : NULL;
}
