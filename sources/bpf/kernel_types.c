#include "sources/bpf/kernel_types.h"

#include "core/base/memory.h"
#include "core/base/stringset.h"

#include <bpf/btf.h>
#include <sys/mman.h>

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

struct type_copy {
	const struct btf *from;
	struct btf *to;
	uint32_t *new_ids; /* by old id; 0 until it is copied */
};

/* Each addition may move the types. */
static struct btf_type *copied(const struct type_copy *copy, uint32_t id)
{
	return (struct btf_type *)btf__type_by_id(copy->to, id);
}

/* With all that it contains. What a pointer leads to does not matter to a field's offset. */
static uint32_t copy_type(const struct type_copy *copy, uint32_t old_id)
{
	if (!old_id || copy->new_ids[old_id])
		return copy->new_ids[old_id];

	const struct btf_type *type = btf__type_by_id(copy->from, old_id);
	const int id = btf__add_type(copy->to, copy->from, type);

	if (id <= 0)
		return 0;
	copy->new_ids[old_id] = id;
	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
		const uint32_t target = btf_is_ptr(type) ? 0 : copy_type(copy, type->type);

		copied(copy, id)->type = target;
	} else if (btf_is_array(type)) {
		const struct btf_array array = { copy_type(copy, btf_array(type)->type),
						 copy_type(copy, btf_array(type)->index_type),
						 btf_array(type)->nelems };

		*btf_array(copied(copy, id)) = array;
	}
	for (unsigned i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const uint32_t member = copy_type(copy, btf_members(type)[i].type);

		btf_members(copied(copy, id))[i].type = member;
	}
	return id;
}

static void copy_structs(const struct btf *from, struct btf *to)
{
	autofree uint32_t *new_ids = mem_alloc(btf__type_cnt(from), sizeof(*new_ids));
	struct stringset names = {};
	uint32_t number;

	for (size_t i = 0; i < COUNT_OF(struct_names); i++)
		stringset_add(&names, struct_names[i]);
	for (uint32_t id = 1; id < btf__type_cnt(from); id++) {
		const struct btf_type *type = btf__type_by_id(from, id);

		if (btf_is_struct(type) &&
		    stringset_find(&names, btf__name_by_offset(from, type->name_off), &number))
			copy_type(&(struct type_copy){ from, to, new_ids }, id);
	}
	stringset_deinit(&names);
}

/* A file in memory, or -1. */
static int write_types(void)
{
	struct btf *kernel = btf__load_vmlinux_btf(), *own = btf__new_empty();
	autoclose int fd = memfd_create("ptop-btf", MFD_CLOEXEC);
	const void *bytes = NULL;
	uint32_t size = 0;

	if (kernel && own) {
		copy_structs(kernel, own);
		bytes = btf__raw_data(own, &size);
	}

	const bool written = bytes && write(fd, bytes, size) == (ssize_t)size;

	btf__free(kernel);
	btf__free(own);
	return written ? take_fd(&fd) : -1;
}

/* Without a path, as where there is no /proc, libbpf reads the kernel's types itself. */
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
