#include "sources/symbolize/dwarf/debug_info.h"

#include "sources/symbolize/files/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

struct debug_info {
	struct dwarf_children *children;
	debug_opener *opener;
	void *context;
	int handle;
	uint64_t start; /* in an archive */
	struct file_stat stat;
	char *split_path; /* the first that could not be opened */
	bool lacks_symbols, failed;
	enum dwarf_problem worst;
	struct error problem;
};

struct debug_info *debug_info_open(struct dwarf_children *children, const struct elf_file *file,
				   bool lacks_symbols, debug_opener *opener, void *context)
{
	autofree char *link = mem_printf("/proc/self/fd/%d", file->fd);
	autoclose int handle = open(link, O_PATH | O_CLOEXEC);
	struct file_stat stat;

	if (!handle_stat(handle, &stat))
		return NULL;

	struct debug_info *info = NEW(struct debug_info);

	*info = (struct debug_info){ children,
				     opener,
				     context,
				     take_fd(&handle),
				     file->start,
				     .stat = stat,
				     .lacks_symbols = lacks_symbols };
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_children_dismiss(info->children, info);
	close(info->handle);
	free(info->split_path);
	free(info);
}

const struct file_stat *debug_info_stat(const struct debug_info *info)
{
	return &info->stat;
}

bool debug_info_is_stale(const struct debug_info *info)
{
	struct file_stat now;

	return !handle_stat(info->handle, &now) || stamp_of(&now) != stamp_of(&info->stat);
}

bool debug_info_has_failed(const struct debug_info *info)
{
	return info->failed;
}

const char *debug_info_problem(const struct debug_info *info)
{
	return *info->problem.text ? info->problem.text : NULL;
}

static void explain(struct debug_info *info, enum dwarf_problem problem)
{
	struct error *error = &info->problem;

	if (problem <= info->worst)
		return;
	info->worst = problem;
	if (problem == DWARF_LACKS_SPLIT)
		error_set(error, "its split DWARF%s%s is missing, unreadable or from another build",
			  info->split_path ? " in " : "", info->split_path ?: "");
	else if (problem == DWARF_LACKS_SUPPLEMENT)
		error_set(error, "the dwz file that its DWARF refers to is missing");
	else if (problem == DWARF_TOO_LARGE)
		error_set(error, "its DWARF unpacks to over %u MiB, or %d times its size",
			  (unsigned)(DWARF_MEMORY_LIMIT >> 20), EXPANSION_LIMIT);
	else
		error_set(error, "its DWARF is damaged");
}

static bool send_file(struct debug_info *info, struct dwarf_child *child, unsigned kind,
		      const char *path)
{
	CLEANUP(elf_file_close) struct elf_file main, other = { .fd = -1 };
	const struct elf_file *file = kind == DWARF_FILE_MAIN ? &main : &other;

	if (elf_file_from_member(&main, handle_read(info->handle), info->start) && file == &other &&
	    kind <= DWARF_FILE_SPLIT && strlen(path) < PATH_MAX &&
	    !info->opener(info->context, kind, &main, path, &other) && kind == DWARF_FILE_SPLIT &&
	    !info->split_path)
		info->split_path = mem_strdup(path);
	return dwarf_child_send(
		child, (struct dwarf_message){ MESSAGE_FILE, .size = sizeof(struct file_extent) },
		&(struct file_extent){ file->start, file->size - file->start }, file->fd);
}

/* What a question leads to. */
struct dwarf_answer {
	struct frame_chains chains;
	struct symtab *table;
	size_t functions;
};

static bool take_functions(struct dwarf_answer *answer, struct cursor from)
{
	while (from.left) {
		const uint64_t start = cursor_u64(&from), end = cursor_u64(&from);
		const char *name = cursor_text(&from);

		if (!name || start >= end || !answer->table)
			return false;
		if (*name && !symtab_has_start(answer->table, start))
			answer->functions += symtab_add(
				answer->table, &(struct new_symbol){ start, end - start, name,
								     .binding = BINDING_LOCAL });
	}
	return true;
}

static bool converse(struct debug_info *info, struct dwarf_child *child, size_t count,
		     struct dwarf_answer *answer)
{
	for (bool fine = true; fine;) {
		struct dwarf_message header;
		autofree char *bytes = dwarf_child_receive(child, &header);

		if (bytes && header.type == MESSAGE_DONE) {
			explain(info, header.detail);
			return frame_chains_decode(&answer->chains, TAKE(bytes), header.size,
						   count);
		}
		if (bytes && header.type == MESSAGE_WANT_FILE)
			fine = send_file(info, child, header.detail, bytes);
		else
			fine = bytes && header.type == MESSAGE_FUNCTIONS &&
			       take_functions(answer, cursor_over(bytes, header.size));
	}
	return false;
}

static void ask(struct debug_info *info, enum dwarf_message_type type, const uint64_t *addresses,
		size_t count, struct dwarf_answer *answer)
{
	if (info->failed)
		return;

	const struct dwarf_message question = { type, info->lacks_symbols,
						count * sizeof(*addresses) };
	struct dwarf_child *child = dwarf_child_take(info->children, info);

	if (!child) {
		error_set(&info->problem, "cannot start " DWARF_CHILD_NAME ": %m");
		info->failed = true;
	} else if (dwarf_child_send(child, question, addresses, -1) &&
		   converse(info, child, count, answer)) {
		dwarf_child_put(info->children, child);
	} else {
		dwarf_child_fail(info->children, child, &info->problem);
		info->failed = true;
	}
	/* The child maps the file, so it may have read parts of another program. */
	if (debug_info_is_stale(info)) {
		frame_chains_deinit(&answer->chains);
		error_set(&info->problem, "its DWARF was overwritten while it was read");
	}
}

struct frame_chains debug_info_find_frames(struct debug_info *info, const uint64_t *addresses,
					   size_t count)
{
	struct dwarf_answer answer = {};

	ask(info, MESSAGE_FIND_FRAMES, addresses, count, &answer);
	return answer.chains;
}

bool debug_info_add_functions(struct debug_info *info, struct symtab *table)
{
	struct dwarf_answer answer = { .table = table };

	symtab_checkpoint(table);
	ask(info, MESSAGE_LIST_FUNCTIONS, NULL, 0, &answer);
	frame_chains_deinit(&answer.chains);
	return answer.functions;
}
