#include "sources/symbolize/runtime_probe.h"

#include "core/base/text.h"
#include "core/base/worker.h"
#include "sources/symbolize/files/paths.h"
#include "sources/symbolize/hotspot/hotspot.h"
#include "sources/symbolize/python/python.h"
#include "sources/symbolize/runtime/exports.h"
#include "sources/symbolize/v8/v8.h"

enum {
	SMALLEST_RUNTIME = 1 << 20, /* bytes of code */
};

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

static const struct runtime_class *const classes[] = {
	&python_class,
	&hotspot_class,
	&v8_class,
	NULL,
};

/* Interpreters that only get a notice. */
static const struct {
	const char *language, *export;
} unread[] = {
	{ "Ruby", "ruby_init" },
	{ "PHP", "zend_execute" },
	{ "Perl", "perl_run" },
	{ "Python", "Py_Initialize" },
};

static const char *const libraries[] = { "libpython", "libjvm",	 "libnode",
					 "libruby",   "libperl", "libphp" };

struct probe_call {
	struct job job;
	int handle;
	char *path;
	struct runtime_probe probe;
	_Atomic(unsigned) references;
};

bool may_be_runtime(const struct record_map *map)
{
	const char *name = map->path ? strrchr(map->path, '/') : NULL;

	if (!(map->flags & MAPPING_EXEC) || !name || !map->id.inode)
		return false;
	for (size_t i = 0; i < COUNT_OF(libraries); i++)
		if (text_after(name + 1, libraries[i]))
			return true;
	/* Any program may have one linked in. */
	return map->end - map->start >= SMALLEST_RUNTIME && !strstr(name, ".so");
}

static void identify(struct runtime_probe *probe, const struct elf_layout *layout, const char *path)
{
	autoexports struct exports exports = exports_open(layout);
	GElf_Sym symbol;

	for (const struct runtime_class *const *class = classes; *class; class ++) {
		if (!exports_find(&exports, (*class)->export, &symbol))
			continue;
		probe->language = (*class)->language;
		if (layout->wide && layout->header.e_machine == OWN_MACHINE)
			probe->file = (*class)->read_file(layout, path, &probe->refusal);
		else
			error_set(&probe->refusal, "ptop reads only x86-64 and arm64 builds");
		if (probe->file)
			probe->file->class = *class;
		return;
	}
	for (size_t i = 0; i < COUNT_OF(unread) && !probe->language; i++) {
		if (!exports_find(&exports, unread[i].export, &symbol))
			continue;
		probe->language = unread[i].language;
		error_set(&probe->refusal, "the names are those of its interpreter's C code");
	}
}

static struct probe_call *call_of(const struct job *job)
{
	return CONTAINER_OF(job, struct probe_call, job);
}

static void run(struct job *job, const _Atomic(bool) *cancelled UNUSED)
{
	struct probe_call *call = call_of(job);
	CLEANUP(elf_file_close) struct elf_file file = {};
	const int fd = handle_read(call->handle);

	call->probe.was_read = fd >= 0;
	if (!elf_file_from_fd(&file, fd))
		return;

	autolayout struct elf_layout layout = layout_read(&file);

	identify(&call->probe, &layout, call->path);
	array_each(segment, &layout.segments)
		if (call->probe.language && segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			array_push(&call->probe.code,
				   (struct segment){ segment->p_offset, segment->p_vaddr,
						     segment->p_filesz });
}

static void finish(struct job *job)
{
	struct probe_call *call = call_of(job);

	close_on_exit(&call->handle);
	call->probe.done = true;
	runtime_probe_release(&call->probe);
}

static char *describe(const struct job *job)
{
	return mem_strdup(call_of(job)->path);
}

struct runtime_probe *runtime_probe_start(int handle, const char *path)
{
	static const struct job_ops ops = { run, finish, describe };
	struct probe_call *call = NEW(struct probe_call);
	struct file_stat stat;

	*call = (struct probe_call){
		{ &ops, .impatient = true }, handle, mem_strdup(path), .references = 2
	};
	if (!handle_stat(handle, &stat) || file_call(&call->job, &stat))
		finish(&call->job);
	return &call->probe;
}

/* V8 maps a part of its code once more, near what it generates. */
bool runtime_probe_bias(const struct runtime_probe *probe, const struct record_map *map,
			uint64_t *bias)
{
	array_each(segment, &probe->code) {
		if (segment->offset - map->offset < (uint64_t)getpagesize()) {
			*bias = map->start + (segment->offset - map->offset) - segment->address;
			return true;
		}
	}
	return false;
}

void runtime_probe_release(struct runtime_probe *probe)
{
	struct probe_call *call = CONTAINER_OF(probe, struct probe_call, probe);

	if (--call->references)
		return;
	if (probe->file)
		probe->file->class->free_file(probe->file);
	array_free(&probe->code);
	free(call->path);
	free(call);
}
