#include "sources/bpf/kernel_types.h"

#include "core/base/idmap.h"
#include "core/base/stringset.h"

#include <bpf/btf.h>
#include <sys/mman.h>
#include <sys/uio.h>

static const char *const struct_names[] = {
	"bpf_iter__task",
	"bpf_iter_meta",
	"cfs_rq",
	"cgroup",
	"cgroup_namespace",
	"cgroup_root",
	"cgroup_subsys_state",
	"cgrp_cset_link",
	"cred",
	"css_set",
	"file",
	"inode",
	"irqaction",
	"kernfs_node",
	"list_head",
	"maple_tree",
	"mm_struct",
	"nsproxy",
	"pid",
	"rq",
	"sched_entity",
	"super_block",
	"task_struct",
	"thread_struct",
	"upid",
	"vm_area_struct",
};

enum {
	/* Records are read as words. The first of a type and of each of its items names it. */
	TYPE_WORDS = sizeof(struct btf_type) / sizeof(uint32_t),
};

struct type_record {
	ARRAY(uint32_t) words;
};

/* The kernel's types are 6 MB, and few are wanted, so they stay in their file. */
struct type_copy {
	FILE *types, *names;
	struct btf_header header;
	ARRAY(uint32_t) offsets; /* by old id */
	struct idmap new_ids;	 /* by old id */
	ARRAY(uint32_t) old_ids; /* by new id, less one */
	ARRAY(uint32_t) new_types;
	ARRAY(char) new_names;
};

/* Of each member, value or parameter. */
static size_t item_words(const struct btf_type *type)
{
	if (btf_is_composite(type) || btf_is_enum64(type) || btf_is_datasec(type))
		return 3;
	return btf_is_enum(type) || btf_is_func_proto(type) ? 2 : 0;
}

static size_t type_words(const struct btf_type *type)
{
	if (btf_is_array(type))
		return TYPE_WORDS + sizeof(struct btf_array) / sizeof(uint32_t);
	return TYPE_WORDS + (btf_is_int(type) || btf_is_var(type) || btf_is_decl_tag(type)) +
	       btf_vlen(type) * item_words(type);
}

/* The next one in the file. NULL also for a kind that is newer than this, whose size is unknown. */
static struct btf_type *read_type(FILE *file, struct type_record *record)
{
	struct btf_type type;

	if (!fread_unlocked(&type, sizeof(type), 1, file) || btf_kind(&type) > BTF_KIND_ENUM64)
		return NULL;

	const size_t rest = type_words(&type) - TYPE_WORDS;

	record->words.count = 0;

	struct btf_type *whole = (void *)array_extend(&record->words, TYPE_WORDS + rest);

	*whole = type;
	return fread_unlocked(whole + 1, sizeof(uint32_t), rest, file) == rest ? whole : NULL;
}

/* Replaces an old id with its new one, and has that type copied. */
static void keep_type(struct type_copy *copy, uint32_t *id)
{
	if (!*id)
		return;

	struct idmap_entry *entry = idmap_put(&copy->new_ids, *id);

	if (!entry->number) {
		array_push(&copy->old_ids, *id);
		entry->number = copy->old_ids.count;
	}
	*id = entry->number;
}

static void keep_name(struct type_copy *copy, uint32_t *offset)
{
	if (!*offset)
		return;
	fseek(copy->names, (long)copy->header.hdr_len + copy->header.str_off + *offset, SEEK_SET);
	*offset = copy->new_names.count;
	for (int byte; (byte = getc_unlocked(copy->names)) > 0;)
		array_push(&copy->new_names, (char)byte);
	array_push(&copy->new_names, '\0');
}

/* Returns the offsets of the names, as keys. */
static struct idmap find_names(const struct type_copy *copy)
{
	struct stringset wanted = {};
	struct idmap offsets = {};
	autofree char *name = NULL;
	size_t room = 0;
	uint32_t number;

	for (size_t i = 0; i < COUNT_OF(struct_names); i++)
		stringset_add(&wanted, struct_names[i]);
	fseek(copy->names, (long)copy->header.hdr_len + copy->header.str_off, SEEK_SET);
	for (ssize_t at = 0, size; (size = getdelim(&name, &room, '\0', copy->names)) > 0;
	     at += size)
		if (stringset_find(&wanted, name, &number))
			idmap_put(&offsets, at);
	stringset_deinit(&wanted);
	return offsets;
}

static bool find_structs(struct type_copy *copy, struct type_record *record)
{
	CLEANUP(idmap_deinit) struct idmap wanted = find_names(copy);
	const struct btf_type *type;
	uint32_t at = 0;

	fseek(copy->types, (long)copy->header.hdr_len + copy->header.type_off, SEEK_SET);
	array_push(&copy->offsets, 0);
	for (; at < copy->header.type_len && (type = read_type(copy->types, record));
	     at += record->words.count * sizeof(uint32_t)) {
		uint32_t id = copy->offsets.count;

		array_push(&copy->offsets, copy->header.hdr_len + copy->header.type_off + at);
		if (btf_is_struct(type) && idmap_find(&wanted, type->name_off))
			keep_type(copy, &id);
	}
	return at == copy->header.type_len;
}

/* What it contains is copied later. What a pointer leads to does not matter to a field's offset. */
static bool copy_type(struct type_copy *copy, uint32_t old_id, struct type_record *record)
{
	if (old_id >= copy->offsets.count)
		return false;
	fseek(copy->types, copy->offsets.items[old_id], SEEK_SET);

	struct btf_type *type = read_type(copy->types, record);

	if (!type)
		return false;
	keep_name(copy, &type->name_off);
	for (size_t i = 0; i < btf_vlen(type); i++)
		keep_name(copy, &record->words.items[TYPE_WORDS + i * item_words(type)]);
	for (size_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		keep_type(copy, &btf_members(type)[i].type);
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		keep_type(copy, &type->type);
	} else if (btf_is_array(type)) {
		keep_type(copy, &btf_array(type)->type);
		keep_type(copy, &btf_array(type)->index_type);
	}
	memcpy(array_extend(&copy->new_types, record->words.count), type,
	       record->words.count * sizeof(uint32_t));
	return true;
}

static bool write_copy(const struct type_copy *copy, int fd)
{
	const uint32_t types = copy->new_types.count * sizeof(uint32_t),
		       names = copy->new_names.count;
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = types,
				     .str_off = types,
				     .str_len = names };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { copy->new_types.items, types },
				       { copy->new_names.items, names } };

	return writev(fd, parts, COUNT_OF(parts)) == (ssize_t)(sizeof(header) + types + names);
}

/* A file in memory, or -1. */
static int write_types(void)
{
	autofclose FILE *types = fopen(KERNEL_BTF, "re"), *names = fopen(KERNEL_BTF, "re");
	autoclose int fd = memfd_create("ptop-btf", MFD_CLOEXEC);
	struct type_copy copy = { types, .names = names };
	struct type_record record = {};
	bool good = types && names && fread(&copy.header, sizeof(copy.header), 1, types) &&
		    copy.header.magic == BTF_MAGIC && find_structs(&copy, &record);

	array_push(&copy.new_names, '\0');
	for (size_t i = 0; good && i < copy.old_ids.count; i++)
		good = copy_type(&copy, copy.old_ids.items[i], &record);
	good = good && write_copy(&copy, fd);
	array_free(&record.words);
	array_free(&copy.offsets);
	idmap_deinit(&copy.new_ids);
	array_free(&copy.old_ids);
	array_free(&copy.new_types);
	array_free(&copy.new_names);
	return good ? take_fd(&fd) : -1;
}

/* Without a path, as where there is no /proc or the kernel's format has grown, libbpf reads the
 * kernel's types itself. */
const struct bpf_object_open_opts *kernel_types_options(void)
{
	static struct bpf_object_open_opts options = { .sz = sizeof(options) };
	static char path[sizeof("/proc/self/fd/-2147483648")];

	if (!*path) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", write_types());
		options.btf_custom_path = access(path, R_OK) == 0 ? path : NULL;
	}
	return &options;
}
