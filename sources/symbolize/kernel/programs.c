#include "sources/symbolize/kernel/programs.h"

#include "core/base/clock.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
	FUNCTION_LIMIT = 257, /* a program and its subprograms */
	GONE_LIMIT = 8192,
	UNSIZED_LIMIT = 4096,
};

static struct bpf_code *find_present(const struct programs *programs, uint64_t start)
{
	const struct idmap_entry *entry = idmap_find(&programs->present, start);

	return entry ? &programs->all.items[entry->number] : NULL;
}

static void retire(struct programs *programs, uint64_t start)
{
	struct bpf_code *program = find_present(programs, start);

	if (program) {
		program->gone = true;
		idmap_remove(&programs->present, start);
	}
}

/* Unloaded programs are kept to name old samples, up to GONE_LIMIT of them. */
static void forget_oldest(struct programs *programs)
{
	size_t kept = 0, dropped = 0;

	array_each(program, &programs->all) {
		if (program->gone && dropped++ < GONE_LIMIT / 2) {
			free(program->name);
			continue;
		}
		if (!program->gone)
			idmap_put(&programs->present, program->start)->number = kept;
		programs->all.items[kept++] = *program;
	}
	programs->all.count = kept;
}

static size_t append(struct programs *programs, struct bpf_code program)
{
	retire(programs, program.start);
	if (programs->all.count - programs->present.entries.count >= GONE_LIMIT)
		forget_oldest(programs);
	idmap_put(&programs->present, program.start)->number = programs->all.count;
	array_push(&programs->all, program);
	programs->changes++;
	return 1;
}

static void complete_name(struct programs *programs, struct bpf_code *program, const char *name)
{
	if (program->name_is_cut && strcmp(program->name, name) != 0) {
		free(program->name);
		program->name = mem_strdup(name);
		programs->changes++;
	}
	program->name_is_cut = false;
}

/* The same size and, as far as the shorter name goes, the same tag. */
static bool is_same(const struct bpf_code *program, uint64_t size, const char *name)
{
	return program && program->size == size &&
	       strncmp(program->name, name, MIN(strlen(program->name), strlen(name))) == 0;
}

void programs_note(struct programs *programs, const struct perf_kernel_code *code)
{
	struct bpf_code *known = find_present(programs, code->start);

	if (code->gone) {
		if (known && known->born <= code->time)
			retire(programs, code->start);
	} else if (is_same(known, code->size, code->name)) {
		complete_name(programs, known, code->name);
		known->born = code->time;
		programs->changes++;
	} else {
		append(programs, (struct bpf_code){ code->start, code->size, code->time,
						    .name = mem_strdup(code->name) });
	}
}

static int call(enum bpf_cmd command, union bpf_attr *arguments)
{
	return (int)syscall(SYS_bpf, command, arguments, sizeof(*arguments));
}

/* As kallsyms spells it. The program's own name is that of its first function. */
static char *name_of(const uint8_t tag[BPF_TAG_SIZE], const char *name)
{
	return mem_printf("bpf_prog_%02x%02x%02x%02x%02x%02x%02x%02x%s%s", tag[0], tag[1], tag[2],
			  tag[3], tag[4], tag[5], tag[6], tag[7], *name ? "_" : "", name);
}

static size_t discover(struct programs *programs, uint32_t id, uint64_t since)
{
	uint64_t starts[FUNCTION_LIMIT] = {};
	uint32_t sizes[FUNCTION_LIMIT] = {};
	uint8_t tags[FUNCTION_LIMIT][BPF_TAG_SIZE] = {};
	struct bpf_prog_info info;
	union bpf_attr arguments;
	size_t added = 0;

	memset(&arguments, 0, sizeof(arguments));
	arguments.prog_id = id;

	autoclose const int fd = call(BPF_PROG_GET_FD_BY_ID, &arguments);

	memset(&info, 0, sizeof(info));
	info.nr_jited_ksyms = info.nr_jited_func_lens = info.nr_prog_tags = FUNCTION_LIMIT;
	info.jited_ksyms = (uintptr_t)starts;
	info.jited_func_lens = (uintptr_t)sizes;
	info.prog_tags = (uintptr_t)tags;
	arguments.info.bpf_fd = fd;
	arguments.info.info_len = sizeof(info);
	arguments.info.info = (uintptr_t)&info;
	if (fd < 0 || call(BPF_OBJ_GET_INFO_BY_FD, &arguments) != 0)
		return 0;
	for (size_t i = 0; i < FUNCTION_LIMIT && starts[i] && sizes[i]; i++) {
		autofree char *name = name_of(tags[i], i ? "" : info.name);
		const bool cut =
			info.btf_id && (i || strlen(info.name) % (BPF_OBJ_NAME_LEN - 1) == 0);

		if (!is_same(find_present(programs, starts[i]), sizes[i], name))
			added += append(programs,
					(struct bpf_code){ starts[i], sizes[i], since, TAKE(name),
							   .name_is_cut = cut });
	}
	return added;
}

size_t programs_discover(struct programs *programs, uint64_t since)
{
	union bpf_attr arguments;
	size_t added = 0;

	for (;;) {
		memset(&arguments, 0, sizeof(arguments));
		arguments.start_id = programs->last_id;
		if (call(BPF_PROG_GET_NEXT_ID, &arguments) != 0)
			return added;
		programs->last_id = arguments.next_id;
		added += discover(programs, programs->last_id, since);
	}
}

/* kallsyms has no sizes, so a program is taken to end where the next one starts. */
static uint64_t size_of(const struct kernel_tables *listed, uint64_t start)
{
	uint64_t size = UNSIZED_LIMIT;

	array_each(other, &listed->bpf)
		if (other->start > start)
			size = MIN(size, other->start - start);
	return size;
}

/* One that is known may have gone while the kernel was being asked. */
bool programs_add_unlisted(struct programs *programs, uint64_t start, uint64_t size,
			   const char *name)
{
	array_each(program, &programs->all)
		if (program->start == start)
			return false;
	return append(programs, (struct bpf_code){ start, size, .name = mem_strdup(name) });
}

size_t programs_merge(struct programs *programs, const struct kernel_tables *listed)
{
	size_t added = 0;

	array_each(code, &listed->bpf) {
		struct bpf_code *known = find_present(programs, code->start);

		if (!known)
			added += programs_add_unlisted(programs, code->start,
						       size_of(listed, code->start), code->name);
		else if (is_same(known, known->size, code->name))
			complete_name(programs, known, code->name);
	}
	array_each(program, &programs->all)
		program->name_is_cut = false;
	return added;
}

void programs_complete_names(struct programs *programs, struct kernel_names *names)
{
	struct kernel_symbol found;

	array_each(program, &programs->all) {
		if (program->name_is_cut && kernel_names_find(names, program->start, &found) &&
		    is_same(program, found.end - found.start, found.name))
			complete_name(programs, program, found.name);
		program->name_is_cut = false;
	}
}

bool programs_have_cut_names(const struct programs *programs)
{
	array_each(program, &programs->all)
		if (program->name_is_cut && !program->gone)
			return true;
	return false;
}

struct symtab *programs_table(const struct programs *programs)
{
	struct symtab *table = symtab_create_generated(NULL);

	array_each(program, &programs->all)
		symtab_add(table,
			   &(struct new_symbol){ program->start, program->size, program->name,
						 .born = clock_tick(program->born) });
	symtab_finish(table);
	return table;
}

void programs_deinit(struct programs *programs)
{
	array_each(program, &programs->all)
		free(program->name);
	array_free(&programs->all);
	idmap_deinit(&programs->present);
}
