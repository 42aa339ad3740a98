#include "core/query/function.h"

#include "core/symbols/names.h"

#include <inttypes.h>

enum {
	TRAIT_IDLE = 1,
	TRAIT_NAMED = 2,
	FRAMES_A_BATCH = 32,
};

uint64_t frame_address(const struct interval *interval, uint32_t frame)
{
	const struct symbols *symbols = frame_dso(interval, frame)->main.symbols;
	const uint64_t offset = interval->frames.items[frame].offset;

	return symbols ? symbols_address(symbols, offset) : offset;
}

void function_of_symbol(struct dso *dso, const struct symbol *symbol, struct function *function)
{
	/* Generated code moves when it is compiled again, and is the same function still. */
	const uint64_t id = dso_is_generated(dso) && symbol->name
				    ? hash_text(dso->serial, symbol->name)
				    : hash_mix(hash_mix(dso->serial, symbol->start), symbol->end);
	const enum function_kind kind = symbol->name	? FUNCTION_NAMED
					: symbol->named ? FUNCTION_LOADING
							: FUNCTION_UNNAMED;

	*function =
		(struct function){ id | 1, kind, dso, symbol->start, symbol->end, symbol->name };
}

/* Returns the function's traits. Without with_name, only its id is of use. */
static uint8_t resolve(const struct interval *interval, uint32_t frame, bool with_name,
		       struct function *function)
{
	struct dso *dso = frame_dso(interval, frame);
	const struct symbols *symbols = dso->main.symbols;
	const uint64_t address = frame_address(interval, frame);
	struct symbol symbol;

	if (!symbols || symbols->opaque) {
		*function = (struct function){ hash_mix(dso->serial, 0) | 1,
					       symbols ? FUNCTION_OPAQUE : FUNCTION_LOADING,
					       .dso = dso };
		return 0;
	}
	if (!(with_name || dso_is_generated(dso) ? symtab_find : symtab_locate)(
		    symbols->functions, address, interval->frames.items[frame].tick, &symbol)) {
		*function = (struct function){ hash_mix(~dso->serial, address) | 1,
					       FUNCTION_ADDRESS,
					       dso,
					       address,
					       address + 1,
					       NULL };
		return 0;
	}
	function_of_symbol(dso, &symbol, function);
	return (symbol.idle ? TRAIT_IDLE : 0) | (symbol.named ? TRAIT_NAMED : 0);
}

void function_of_frame(const struct interval *interval, uint32_t frame, struct function *function)
{
	if (!(resolve(interval, frame, true, function) & TRAIT_NAMED) || function->name)
		return;
	/* It may have come just before the loader could see this. */
	function->dso->loader.name_missed = true;
	resolve(interval, frame, true, function);
}

void frames_prepare(const struct interval *interval)
{
	struct interval_memo *memo = interval->memo;
	bool stale = false;

	if (!memo->versions) {
		memo->versions = mem_alloc(interval->dsos.count, sizeof(*memo->versions));
		memo->functions = mem_alloc(interval->frames.count, sizeof(*memo->functions));
		memo->traits = mem_alloc(interval->frames.count, sizeof(*memo->traits));
	}
	for (size_t i = 0; i < interval->dsos.count; i++)
		stale |= memo->versions[i] != interval->dsos.items[i]->main.version;
	if (!stale)
		return;
	for (uint32_t i = 0; i < interval->frames.count; i++)
		if (memo->versions[interval->frames.items[i].dso] !=
		    frame_dso(interval, i)->main.version)
			memo->functions[i] = 0;
	for (size_t i = 0; i < interval->dsos.count; i++)
		memo->versions[i] = interval->dsos.items[i]->main.version;
}

/* With its neighbours, which are mostly wanted next, so that their cache misses overlap. */
void frame_learn(const struct interval *interval, uint32_t frame)
{
	const uint32_t first = frame - frame % FRAMES_A_BATCH,
		       end = MIN(first + FRAMES_A_BATCH, interval->frames.count);
	const struct interval_memo *memo = interval->memo;
	struct function function;

	for (uint32_t i = first; i < end; i++) {
		const struct symbols *symbols = frame_dso(interval, i)->main.symbols;

		if (symbols && !memo->functions[i])
			symtab_prefetch(symbols->functions, frame_address(interval, i));
	}
	for (uint32_t i = first; i < end; i++) {
		if (!memo->functions[i]) {
			memo->traits[i] = resolve(interval, i, false, &function);
			memo->functions[i] = function.id;
		}
	}
}

bool cell_is_idle(const struct interval *interval, const struct cell *cell)
{
	if (!(cell->flags & CELL_IDLE_TASK))
		return false;

	const uint32_t leaf = cell_leaf(interval, cell);
	const struct symbols *symbols = frame_dso(interval, leaf)->main.symbols;

	if (!symbols || symbols->opaque)
		return interval->events.items[cell->event].event->presume_idle;
	frame_function_id(interval, leaf);
	return interval->memo->traits[leaf] & TRAIT_IDLE;
}

bool frame_is_named(const struct interval *interval, uint32_t frame)
{
	frame_function_id(interval, frame);
	return interval->memo->traits[frame] & TRAIT_NAMED;
}

char *function_text(const struct function *function, bool demangle)
{
	switch (function->kind) {
	case FUNCTION_NAMED:
		return demangle ? name_demangle(function->name) : mem_strdup(function->name);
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

/* libz.so.1.2.13 and libz.so.1.3 are one library, and python3.11 and python3.12 one program. */
uint64_t dso_match_id(const struct dso *dso)
{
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

/* Less what changes with each build: Rust's hash, and the numbers of the compiler's clones. */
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

uint64_t function_match_id(const struct function *function)
{
	const struct build_id *build = dso_build_id(function->dso);
	const uint64_t program = dso_match_id(function->dso);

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
	return function->dso == other->dso
		       ? function->id == other->id
		       : function_match_id(function) == function_match_id(other);
}
