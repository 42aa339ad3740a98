#include "sources/symbolize/runtime/source_listing.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "sources/symbolize/dwarf/source_files.h"

enum {
	CONTEXT = 4,	     /* lines that are shown where the function's bounds are not known */
	JAVA_HEADING = 2,    /* lines before the first statement, for the declaration */
	GAP_LIMIT = 1000,    /* lines with no samples that are shown between two others */
	LINE_LIMIT = 100000, /* beyond this, gaps are not filled */
};

struct source_search {
	struct source_credentials reader;
	const char *folder; /* the working directory; or NULL */
	struct source_file file;
	char *path; /* of the last attempt */
};

/* A process may have dropped root's rights since, or gained them by running su. */
static int lesser_user(int uid, int other)
{
	return uid == 0 || uid == NO_ID ? other : uid;
}

/*
 * The view of the process that was sampled. If that has gone, an earlier one serves, but not with
 * one user's rights in another's root. NULL if there is none.
 */
static const struct process_view *choose_view(const struct source_request *request,
					      struct process_view *now,
					      struct source_credentials *reader)
{
	const struct source_user *user = request->user;
	const struct process_view *earlier = request->earlier;
	const bool is_sampled = user->pid != NO_ID;

	if ((is_sampled || earlier) &&
	    process_view_read(now, is_sampled ? user->pid : earlier->pid, user->tid) &&
	    (is_sampled ? now->started <= wall_time_of(user->time) + SECOND / 100
			: now->start_ticks == earlier->start_ticks)) {
		reader->uid = lesser_user(user->uid, now->uid);
		if (earlier && earlier->pid == now->pid)
			reader->uid = lesser_user(request->earlier_uid, reader->uid);
		reader->pid = now->pid;
		return now;
	}
	if (!earlier || user->uid == NO_ID ||
	    (earlier->pid != user->pid && earlier->uid != user->uid))
		return NULL;
	reader->uid = lesser_user(lesser_user(user->uid, request->earlier_uid), earlier->uid);
	reader->pid = NO_ID;
	return earlier;
}

/* Takes the path. Returns as source_file_read does. */
static const char *try_path(struct source_search *search, char *path)
{
	free(search->path);
	search->path = path;
	source_file_deinit(&search->file);
	return source_file_read(&search->file, &search->reader, path);
}

/* Whether the text says that it is of the package that has this folder. */
static bool declares_package(const struct source_file *file, const char *path)
{
	autofree char *declaration =
		mem_printf("package %.*s;", (int)(basename(path) - path - 1), path);

	for (char *slash; (slash = strchr(declaration, '/'));)
		*slash = '.';
	return file->size && strstr(file->bytes, declaration);
}

/* A class file has only the base name of its source. */
static const char *find_java(struct source_search *search, const char *file)
{
	static const char *const roots[] = { "src/main/java/",
					     "src/main/kotlin/",
					     "src/main/scala/",
					     "src/test/java/",
					     "src/",
					     "",
					     "../src/main/java/",
					     "../src/" };

	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		const char *problem =
			try_path(search, mem_printf("%s/%s%s", search->folder, roots[i], file));

		if (!text_equal(problem, SOURCE_MISSING))
			return problem;
	}
	if (strchr(file, '/') &&
	    !try_path(search, mem_printf("%s/%s", search->folder, basename(file))) &&
	    declares_package(&search->file, file))
		return NULL;
	search->file.size = 0;
	free(TAKE(search->path));
	return "is in none of the usual places under the process's working directory";
}

static const char *find_file(struct source_search *search, const struct source_request *request)
{
	const char *file = text_after(request->file, "file://") ?: request->file;

	if (*file == '/' && !request->is_java)
		return try_path(search, mem_strdup(file));
	if (!search->folder)
		return "is relative to a working directory that is not known";
	return request->is_java ? find_java(search, file)
				: try_path(search, mem_printf("%s/%s", search->folder, file));
}

/* NULL, or what is missing or doubtful, worded to follow the path. */
static const char *read_source(struct source_search *search, const struct source_request *request)
{
	if (*request->file == '<' && text_ends_with(request->file, ">"))
		return "is no file: the runtime compiled it from memory";
	if (text_after(request->file, "node:"))
		return "is built into node";

	CLEANUP(process_view_deinit) struct process_view now = {};
	const struct process_view *view = choose_view(request, &now, &search->reader);

	if (!view)
		return "is not shown: its process has gone, and who may read it is not known";

	autoclose const int root = process_view_open_root(view, request->user->tid);

	search->reader.root = root;
	search->folder = view->folder;
	return find_file(search, request)
		       ?: search->file.modified > view->started
			  ? "is newer than the process: its lines may have moved"
			  : NULL;
}

struct line_lister {
	struct listing *listing;
	const char *path;
	struct source_file *file;
	int64_t next; /* the first line that has not been passed */
};

/* False if it has no text, and is left out for that. */
static bool add_line(struct line_lister *lister, uint32_t number, bool is_sampled)
{
	const struct listing_line line = { lister->path, number,
					   .text = source_file_line(lister->file, number) };

	if (!line.text && !is_sampled)
		return false;
	array_push(&lister->listing->lines, line);
	lister->next = number + INT64_C(1);
	return true;
}

/* Those of the lines from first to before end that the file has, and that are not listed yet. */
static void add_text(struct line_lister *lister, int64_t first, int64_t end)
{
	for (int64_t number = MAX(first, lister->next); number < MIN(end, UINT32_MAX); number++)
		if (lister->listing->lines.count > LINE_LIMIT || !add_line(lister, number, false))
			return;
}

/* The lines before that one, from where the listing has got to. Of a long gap, only both ends. */
static void fill_gap(struct line_lister *lister, int64_t end)
{
	const int64_t first = lister->next;

	add_text(lister, first, end - first > GAP_LIMIT ? first + CONTEXT : end);
	add_text(lister, end - CONTEXT, end);
}

static void add_lines(struct line_lister *lister, const struct source_request *request)
{
	const uint32_t *sampled = request->sampled.items;
	const uint32_t *const end = sampled ? sampled + request->sampled.count : NULL;
	int64_t first = request->first_line - (int64_t)request->is_java * JAVA_HEADING;

	if (sampled != end && !*sampled)
		add_line(lister, *sampled++, true);
	if (!request->first_line && sampled == end)
		return;
	if (sampled != end && (!request->first_line || *sampled < first))
		first = (int64_t)*sampled - CONTEXT;
	lister->next = MAX(first, 1);

	const int64_t last = MAX(sampled != end ? end[-1] : 0, request->first_line);

	for (; sampled != end; sampled++) {
		fill_gap(lister, *sampled);
		add_line(lister, *sampled, true);
	}
	/* Java's last line is that of the last statement, and the closing brace follows. */
	if (request->last_line >= last)
		fill_gap(lister, (int64_t)request->last_line + request->is_java + 1);
	else
		fill_gap(lister, last + CONTEXT + 1);
}

struct listing *source_listing_create(const struct source_request *request)
{
	struct listing *listing = NEW(struct listing);
	struct source_search search = {};
	const char *problem = request->file ? read_source(&search, request) : NULL;
	const char *path = stringset_intern(&listing->names, search.path ?: request->file ?: "?");

	if (problem)
		listing_remark(listing, "%s %s", path, problem);
	else if (!request->file)
		listing_remark(listing, "the runtime does not say which file has this function");
	add_lines(&(struct line_lister){ listing, path, .file = &search.file }, request);
	source_file_deinit(&search.file);
	free(search.path);
	return listing;
}
