#include "core/store/stored_dso.h"

#include "core/base/stringset.h"
#include "core/store/fields.h"
#include "core/store/schema.h"
#include "core/symbols/listing.h"
#include "core/symbols/names.h"

#include <pthread.h>

enum {
	PAGE_OFFSET_MASK = 0xfff, /* what a reboot leaves of a kernel address */
	SEGMENT_LIMIT = 256,
};

struct stored_symbolizer {
	struct symbolizer base;
	uint64_t state;	      /* stands for the info */
	pthread_mutex_t lock; /* of the rest, which only the decoder changes */
	struct symbol_info info;
	struct idmap frames;
	struct stringset texts;
};

static struct stored_symbolizer *stored_of(struct symbolizer *symbolizer)
{
	return CONTAINER_OF(symbolizer, struct stored_symbolizer, base);
}

/* An interval comes with its frames. */
static void symbolize(UNUSED struct symbolizer *symbolizer, UNUSED const struct location *locations,
		      UNUSED const struct frame **frames, UNUSED size_t count)
{
}

static size_t find_name(UNUSED struct symbolizer *symbolizer, UNUSED const char *name,
			UNUSED struct name_hit *hits, UNUSED size_t most)
{
	return 0;
}

static void close_symbolizer(struct symbolizer *symbolizer)
{
	struct stored_symbolizer *self = stored_of(symbolizer);

	array_each(entry, &self->frames.entries)
		free(entry->pointer);
	idmap_deinit(&self->frames);
	stringset_deinit(&self->texts);
	symbol_info_deinit(&self->info);
	free(self);
}

/* Only the first load and those for a change have anything to tell. */
static bool load(struct symbolizer *symbolizer, unsigned flags, struct symbol_info *info)
{
	struct stored_symbolizer *self = stored_of(symbolizer);

	if (flags && !(flags & LOAD_IF_CHANGED))
		return false;
	pthread_mutex_lock(&self->lock);
	*info = symbol_info_copy(&self->info);
	pthread_mutex_unlock(&self->lock);
	return true;
}

static bool preload(UNUSED struct symbolizer *symbolizer, UNUSED const struct location *locations,
		    UNUSED size_t count, UNUSED bool with_lines)
{
	return false;
}

static void unload(UNUSED struct symbolizer *symbolizer)
{
}

static int compare_lines(const void *first, const void *second)
{
	const struct listing_line *a = first, *b = second;

	return COMPARE(!!a->inlined, !!b->inlined) ?: strcmp(a->file, b->file) ?:
								   COMPARE(a->number, b->number);
}

static void list_line(struct listing *listing, struct idmap *listed, const struct frame *frame)
{
	if (!frame->file || !frame->line ||
	    idmap_put(listed, hash_mix((uintptr_t)frame->file, frame->line))->number++)
		return;

	autofree char *inlined = frame->caller && frame->name ? name_demangle(frame->name) : NULL;

	array_push(&listing->lines,
		   (struct listing_line){ stringset_intern(&listing->names, frame->file),
					  frame->line,
					  .inlined = stringset_intern(&listing->names, inlined) });
}

static struct listing *annotate(struct symbolizer *symbolizer, uint64_t start, UNUSED uint64_t end,
				UNUSED const struct source_user *user)
{
	struct stored_symbolizer *self = stored_of(symbolizer);
	struct listing *listing = NEW(struct listing);
	CLEANUP(idmap_deinit) struct idmap listed = {};

	pthread_mutex_lock(&self->lock);
	array_each(entry, &self->frames.entries) {
		const struct frame *compiled = frame_compiled(entry->pointer);

		if (compiled->end && compiled->start == start)
			list_line(listing, &listed, entry->pointer);
	}
	pthread_mutex_unlock(&self->lock);
	array_sort(&listing->lines, compare_lines);
	listing_remark(listing, "a .ptop file holds no code and no source text");
	return listing;
}

static bool download(UNUSED struct symbolizer *symbolizer, UNUSED const _Atomic(bool) *cancelled)
{
	return false;
}

/* The calls that only the collector makes are left out. */
static const struct symbolizer_ops ops = {
	.symbolize = symbolize,
	.find_name = find_name,
	.close = close_symbolizer,
	.load = load,
	.preload = preload,
	.unload = unload,
	.annotate = annotate,
	.download = download,
};

struct dso_identity {
	enum dso_kind kind;
	const char *path;
	struct file_id id;
	int pid;
	bool opaque;  /* its locations have no frames, so it cannot be one with a DSO whose do */
	uint64_t run; /* for what does not outlast one; else 0 */
};

static struct dso *find_or_add(struct stored_dsos *dsos, const struct dso_identity *identity)
{
	const struct file_id *id = &identity->id;
	const uint64_t parts[] = {
		identity->kind,
		hash_text(0, identity->path),
		hash_bytes(0, id->build_id.bytes, id->build_id.size),
		(uint64_t)id->major << 32 | id->minor,
		id->inode,
		id->generation,
		id->stamp,
		identity->pid,
		identity->opaque,
		identity->run,
	};
	struct idmap_entry *entry = idmap_put(&dsos->all, hash_bytes(0, parts, sizeof(parts)));

	if (!entry->pointer) {
		struct dso *dso = dso_create(identity->kind, identity->path, id, identity->pid);
		struct stored_symbolizer *symbolizer = NEW(struct stored_symbolizer);

		symbolizer->base.ops = &ops;
		symbolizer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		dso->symbolizer = &symbolizer->base;
		entry->pointer = dso;
	}
	return entry->pointer;
}

static void set_info(struct stored_dsos *dsos, struct dso *dso, const struct symbol_info *info)
{
	struct stored_symbolizer *self = stored_of(dso->symbolizer);
	const uint64_t state =
		hash_text(hash_text(hash_text(0, info->origin), info->path), info->advice) | 1;

	if (state == self->state)
		return;
	self->state = state;
	pthread_mutex_lock(&self->lock);
	symbol_info_deinit(&self->info);
	self->info = symbol_info_copy(info);
	self->info.origin = stringset_intern(&self->texts, info->origin);
	pthread_mutex_unlock(&self->lock);
	array_push(&dsos->changed, dso_hold(dso));
}

static bool read_segments(struct symbol_info *info, struct cursor packed)
{
	while (packed.left && info->segments.count < SEGMENT_LIMIT) {
		struct segment *segment = array_extend(&info->segments, 1);

		segment->offset = cursor_varint(&packed);
		segment->address = cursor_varint(&packed);
		segment->size = cursor_varint(&packed);
	}
	return !packed.failed;
}

struct dso *stored_dsos_define(struct stored_dsos *dsos, struct cursor message, uint64_t run)
{
	struct message_field fields[STORED_DSO_FIELDS];

	if (!message_parse(message, fields, STORED_DSO_FIELDS) || !fields[STORED_DSO_PATH].bytes.at)
		return NULL;

	autofree char *path = field_name(&fields[STORED_DSO_PATH]);
	autofree char *origin = field_name(&fields[STORED_DSO_ORIGIN]);
	struct cursor build = fields[STORED_DSO_BUILD_ID].bytes;
	struct dso_identity identity = {
		MIN(fields[STORED_DSO_KIND].number, DSO_UNKNOWN),
		path,
		{ fields[STORED_DSO_MAJOR].number, fields[STORED_DSO_MINOR].number,
		  fields[STORED_DSO_INODE].number, fields[STORED_DSO_GENERATION].number,
		  fields[STORED_DSO_STAMP].number,
		  .build_id.size = MIN(build.left, BUILD_ID_LIMIT) },
		(int)(uint32_t)(fields[STORED_DSO_PID].number - 1),
		.opaque = fields[STORED_DSO_OPAQUE].number,
	};
	CLEANUP(symbol_info_deinit)
	struct symbol_info info = {
		.origin = origin ?: "stored",
		.path = field_name(&fields[STORED_DSO_SYMBOLS_PATH]),
		.advice = field_name(&fields[STORED_DSO_ADVICE]),
		.opaque = identity.opaque,
	};

	if (!read_segments(&info, fields[STORED_DSO_SEGMENTS].bytes))
		return NULL;
	cursor_copy(&build, identity.id.build_id.bytes, identity.id.build_id.size);
	identity.run = identity.pid == NO_ID ? 0 : run;
	info.build_id = identity.id.build_id;

	struct dso *dso = find_or_add(dsos, &identity);

	set_info(dsos, dso, &info);
	return dso;
}

struct dso *stored_dsos_damaged(struct stored_dsos *dsos)
{
	struct dso *dso = find_or_add(dsos, &(struct dso_identity){ DSO_UNKNOWN, DAMAGED_NAME,
								    .pid = NO_ID, .opaque = true });

	set_info(dsos, dso, &(struct symbol_info){ .origin = "damaged", .opaque = true });
	return dso;
}

bool stored_dso_is_opaque(const struct dso *dso)
{
	return stored_of(dso->symbolizer)->info.opaque;
}

void stored_dsos_sweep(struct stored_dsos *dsos)
{
	enum {
		FEW = 256
	};

	if (dsos->all.entries.count < 2 * dsos->kept + FEW)
		return;
	for (size_t i = dsos->all.entries.count; i--;) {
		const struct idmap_entry entry = dsos->all.entries.items[i];

		if (((struct dso *)entry.pointer)->references == 1) {
			idmap_remove(&dsos->all, entry.key);
			dso_release(entry.pointer);
		}
	}
	dsos->kept = dsos->all.entries.count;
}

void stored_dsos_deinit(struct stored_dsos *dsos)
{
	array_each(dso, &dsos->changed)
		dso_release(*dso);
	array_each(entry, &dsos->all.entries)
		dso_release(entry->pointer);
	array_free(&dsos->changed);
	idmap_deinit(&dsos->all);
}

/* By what makes two frames one function to the symbolizer that made them. */
static uint64_t function_id(const struct dso *dso, const struct frame *frame, uint64_t name)
{
	if (frame->kind == FUNCTION_ADDRESS)
		return 0;
	if (dso->kind == DSO_PACKAGE)
		return hash_text(hash_mix(name, frame->first_line), frame->file);
	if (!frame->end)
		return hash_mix(name, frame->id);
	if (frame->name && dso_is_generated(dso))
		return name;
	if (frame->name && dso_is_kernel(dso))
		return hash_mix(name, frame->start & PAGE_OFFSET_MASK);
	return hash_mix(frame->start, frame->end);
}

const struct frame *stored_dso_frame(struct stored_dsos *dsos, struct dso *dso,
				     const struct frame *wanted)
{
	struct stored_symbolizer *self = stored_of(dso->symbolizer);
	const uint64_t name = hash_text(0, wanted->name);
	const uint64_t parts[] = {
		(uintptr_t)wanted->caller,
		(uintptr_t)wanted->source,
		wanted->id,
		wanted->start,
		wanted->end,
		name,
		hash_text(!wanted->file, wanted->file),
		(uint64_t)wanted->line << 32 | wanted->first_line,
		(uint64_t)wanted->kind << 1 | wanted->idle,
	};
	const uint64_t key = hash_bytes(0, parts, sizeof(parts));
	struct frame *frame = idmap_pointer(&self->frames, key);

	if (frame)
		return frame;
	frame = mem_copy(wanted, sizeof(*wanted));
	frame->id = function_id(dso, wanted, name);
	frame->born = ++dsos->frames;
	pthread_mutex_lock(&self->lock);
	frame->name = stringset_intern(&self->texts, wanted->name);
	frame->file = stringset_intern(&self->texts, wanted->file);
	idmap_put(&self->frames, key)->pointer = frame;
	pthread_mutex_unlock(&self->lock);
	return frame;
}
