#include "sources/symbolize/jit/jitdump.h"

#include "core/base/clock.h"

#define MAGIC 0x4a695444
#define DUMP_LIMIT (UINT64_C(16) << 30)

enum {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	USES_CYCLE_COUNTER = 1,
	NAME_LIMIT = 4096,
	CODE_LIMIT = 1 << 23,
};

struct jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct jitdump_record {
	uint32_t kind, size;
	uint64_t time;
};

/* The name follows, then the code. */
struct jitdump_load {
	uint32_t pid, tid;
	uint64_t address, code_address, size, index;
};

struct jitdump_move {
	uint32_t pid, tid;
	uint64_t address, old_address, code_address, size, index;
};

static bool read_at(struct file_window *file, uint64_t position, void *to, size_t size)
{
	struct cursor cursor = window_at(file, position, size);

	cursor_copy(&cursor, to, size);
	return !cursor.failed;
}

static bool read_header(struct jitdump *dump, struct file_window *file)
{
	struct jitdump_header header;

	if (!read_at(file, 0, &header, sizeof(header)) || header.magic != MAGIC ||
	    header.size < sizeof(header))
		return false;
	dump->position = header.size;
	dump->parent = dump->pid && header.pid != dump->pid ? header.pid : 0;
	dump->timed = !(header.flags & USES_CYCLE_COUNTER);
	return true;
}

/* Sets the symbol's extent, and returns where its name lies; 0 if the record is of no code. */
static uint64_t read_code(struct jitdump *dump, struct file_window *file,
			  const struct jitdump_record *header, struct new_symbol *symbol)
{
	const uint64_t body = dump->position + sizeof(*header),
		       size = header->size - sizeof(*header);
	struct jitdump_load load;
	struct jitdump_move move;

	if (header->kind == CODE_LOAD && size > sizeof(load) &&
	    read_at(file, body, &load, sizeof(load))) {
		symbol->start = load.code_address;
		symbol->size = load.size;
		return idmap_put(&dump->names, load.index)->number = body + sizeof(load);
	}
	if (header->kind != CODE_MOVE || size < sizeof(move) ||
	    !read_at(file, body, &move, sizeof(move)))
		return 0;

	const struct idmap_entry *name = idmap_find(&dump->names, move.index);

	symbol->start = move.code_address;
	symbol->size = move.size;
	return name ? name->number : 0;
}

/* Each record of code begins with its writer's pid. */
static bool is_parents_alone(const struct jitdump *dump, struct file_window *file,
			     const struct jitdump_record *header)
{
	uint32_t pid;

	return dump->parent && !(dump->timed && header->time < dump->started) &&
	       read_at(file, dump->position + sizeof(*header), &pid, sizeof(pid)) &&
	       pid == dump->parent;
}

bool jitdump_is_full(const struct jitdump *dump)
{
	return dump->position >= DUMP_LIMIT || dump->names.entries.count >= CODE_LIMIT;
}

void jitdump_read(struct jitdump *dump, struct file_window *file, uint64_t now, struct codes *codes)
{
	autowindow struct file_window names = window_again(file);
	struct jitdump_record header;

	if (!dump->position && !read_header(dump, file))
		return;
	for (; !codes->full && !jitdump_is_full(dump) &&
	       read_at(file, dump->position, &header, sizeof(header)) &&
	       header.size >= sizeof(header) && header.size <= file->size - dump->position;
	     dump->position += header.size) {
		if (is_parents_alone(dump, file, &header))
			continue;

		const bool timed = dump->timed && header.time <= now;
		struct new_symbol symbol = { .born = clock_tick(timed ? header.time : now) };
		const uint64_t place = read_code(dump, file, &header, &symbol);
		const struct cursor name =
			place ? window_at(header.kind == CODE_LOAD ? file : &names, place,
					  NAME_LIMIT)
			      : (struct cursor){};

		symbol.name = (const char *)name.at;
		symbol.length = name.left ? strnlen(symbol.name, name.left) : 0;
		codes_add(codes, &symbol);
	}
}

void jitdump_deinit(struct jitdump *dump)
{
	idmap_deinit(&dump->names);
	*dump = (struct jitdump){};
}
