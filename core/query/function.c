#include "core/query/function.h"

#include "core/model/dso_symbols.h"
#include "core/symbols/names.h"

#include <inttypes.h>

struct function function_of(struct dso *dso, const struct frame *frame)
{
	const struct symbol_info *info = dso_symbol_info(dso);
	const uint64_t id = function_id_of(dso, frame);

	if (!frame)
		return (struct function){ id,
					  info && info->opaque ? FUNCTION_OPAQUE : FUNCTION_LOADING,
					  .dso = dso };

	const enum function_kind kind =
		frame->kind == FUNCTION_ADDRESS ? FUNCTION_OPAQUE : frame->kind;

	dso->symbols->name_awaited |= kind == FUNCTION_LOADING;
	return (struct function){
		id,
		kind,
		dso,
		frame->start,
		frame->end,
		.name = kind == FUNCTION_NAMED ? frame->name : NULL,
		.file = dso->kind == DSO_PACKAGE ? frame->file : NULL,
		.first_line = frame->first_line,
	};
}

struct function function_at(const struct interval *interval, struct frame_ref ref)
{
	const struct frame *frame = interval_frame(interval, ref);
	struct function function = function_of(interval_dso(interval, ref.location),
					       ref.frame && frame->source ? frame->source : frame);

	function.id = interval_function_id(interval, ref);
	function.is_source = ref.frame;
	function.inlined = frame_is_inlined(ref);
	if (ref.frame && (frame->caller || frame->source)) {
		frame = interval_frame(interval, (struct frame_ref){ .location = ref.location });
		function.start = frame->start;
		function.end = frame->end;
	} else if (address_has_own_row(function.dso, frame)) {
		function.kind = FUNCTION_ADDRESS;
		function.start = interval_address(interval, ref.location);
		function.end = function.start + 1;
	}
	return function;
}

bool cell_is_idle(const struct interval *interval, const struct cell *cell)
{
	if (!(cell->flags & CELL_IDLE_TASK))
		return false;

	const struct frame *leaf = interval_frame(interval, cell_leaf(interval, cell));

	return leaf ? leaf->idle : interval->events.items[cell->event].event->presume_idle;
}

char *function_text(const struct function *function, bool demangle)
{
	switch (function->kind) {
	case FUNCTION_NAMED:
		return demangle && !function_is_in_package(function) ? name_demangle(function->name)
								     : mem_strdup(function->name);
	case FUNCTION_UNNAMED:
		return mem_printf("fn@0x%" PRIx64, function->start);
	case FUNCTION_ADDRESS:
		return mem_printf("0x%" PRIx64, function->start);
	case FUNCTION_LOADING:
		return mem_strdup(LOADING_TEXT);
	default:
		return mem_strdup(function->dso->path ? "[unknown]" : function->dso->name);
	}
}

char *function_place(const struct function *function)
{
	if (function->file && function->first_line)
		return mem_printf("%s:%u", function->file, function->first_line);
	return mem_strdup(function->file ?: function->dso->path ?: function->dso->name);
}

/* libz.so.1.2.13 and libz.so.1.3 are one library, and python3.11 and python3.12 one program. */
uint64_t dso_match_id(const struct dso *dso)
{
	if (dso->kind == DSO_PACKAGE)
		return hash_text(0, dso->name);

	const char *library = strstr(dso->name, ".so");
	size_t length = library ? (size_t)(library - dso->name) : strlen(dso->name);
	size_t stem = length;

	while (stem && strchr("0123456789.", dso->name[stem - 1]))
		stem--;
	/* Digits with no dot or dash, as in worker1 and worker2, are a part of the name. */
	if (stem && (dso->name[stem - 1] == '-' || memchr(dso->name + stem, '.', length - stem)))
		length = stem - (dso->name[stem - 1] == '-');
	return hash_bytes(!!library, dso->name, length);
}

/* Leaves out what changes with each build: Rust's hash, and the numbers of compiler clones. */
static uint64_t hash_stable_name(uint64_t hash, const char *name)
{
	enum {
		RUST_HASH = sizeof("17h0123456789abcdefE") - 1
	};
	static const char *const clones[] = { ".llvm.", ".constprop.", ".isra.", ".part.",
					      ".lto_priv." };
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT_OF(clones); i++) {
		const char *clone = strstr(name, clones[i]);

		if (clone)
			length = MIN(length, (size_t)(clone - name));
	}
	if (strncmp(name, "_R", 2) == 0) {
		autofree char *demangled = name_demangle(name);

		return hash_text(hash, demangled);
	}
	if (length > RUST_HASH && strncmp(name, "_ZN", 3) == 0 &&
	    strncmp(name + length - RUST_HASH, "17h", 3) == 0)
		length -= RUST_HASH;
	return hash_bytes(hash, name, length);
}

/* From the package's own folder on, since each release may be deployed in a new place. */
static const char *file_in_package(const struct function *function)
{
	const char *package = strchrnul(function->dso->name, ' ');
	autofree char *folder = mem_printf("/%s/", package + !!*package);
	const char *file = function->file;

	for (const char *at = file; at && (at = strstr(at, folder)); at++)
		file = at;
	return file;
}

uint64_t function_match_id(const struct function *function)
{
	const struct build_id *build = dso_build_id(function->dso);
	const uint64_t program = dso_match_id(function->dso);

	if (function->kind == FUNCTION_NAMED && function_is_in_package(function))
		return hash_text(hash_text(program, function->name), file_in_package(function));
	if (function->kind == FUNCTION_NAMED)
		return hash_stable_name(program, function->name);
	if (function->kind == FUNCTION_LOADING || function->kind == FUNCTION_OPAQUE)
		return program;
	/* An address means the same only in the same build. */
	return hash_mix(build ? hash_bytes(0, build->bytes, build->size) : function->dso->serial,
			function->start);
}

bool function_is_version_of(const struct function *function, const struct function *other)
{
	return function->dso == other->dso && !function_is_in_package(function)
		       ? function->id == other->id
		       : function_match_id(function) == function_match_id(other);
}

char *function_export_name(const struct function *function, bool demangle)
{
	autofree char *text = function_text(function, demangle);
	const char *dso = function->dso->name;

	if (function->kind != FUNCTION_UNNAMED && function->kind != FUNCTION_ADDRESS)
		return TAKE(text);
	return mem_printf(*dso == '[' ? "%s %s" : "%s [%s]", text, dso);
}
