#include "tests/bench/made_up_code.h"

#include "core/model/dso_symbols.h"

enum {
	FUNCTION_BYTES = 1024,
	INSTRUCTION_BYTES = 7,
	CALL_SITES = 6,
	SAMPLED_INSTRUCTIONS = 24,
	FUNCTIONS_A_FILE = 25,
	INLINED_FUNCTIONS = 600,
};

struct made_up_symbolizer {
	struct symbolizer base;
	const struct dso *dso;
	uint32_t functions;
	struct idmap frames; /* by offset */
	struct stringset texts;
};

static const char *word(uint64_t choice)
{
	static const char *const words[] = {
		"read",	  "write",  "parse",   "flush", "lookup", "insert", "merge",  "encode",
		"decode", "handle", "request", "reply", "buffer", "page",   "index",  "session",
		"queue",  "token",  "block",   "cache", "header", "record", "socket", "batch",
		"filter", "shard",  "commit",  "scan",	"route",  "hash",   "alloc",  "timer",
	};

	return words[choice % COUNT_OF(words)];
}

/* Every third function of a program is a method in C++. */
static const char *name_of(struct made_up_symbolizer *self, uint64_t function)
{
	const uint64_t choice = scramble(function ^ self->dso->id.inode << 32);
	autofree char *scope = mem_printf("%s_%s", word(choice), word(choice >> 8));
	autofree char *own = mem_printf("%s_%s%u", word(choice >> 16), word(choice >> 24),
					(unsigned)function % 97);
	autofree char *name = self->dso->kind == DSO_FILE && function % 3 == 0
				      ? mem_printf("_ZN4acme%zu%s%zu%sERKSt6vectorIiSaIiEEm",
						   strlen(scope), scope, strlen(own), own)
				      : mem_printf("%s_%s", scope, own);

	return stringset_intern(&self->texts, name);
}

static struct frame *new_frame(struct made_up_symbolizer *self, uint64_t function, uint64_t offset)
{
	const uint64_t choice = scramble(function / FUNCTIONS_A_FILE);
	autofree char *file = mem_printf("/src/%s/%s/%s_%s.cc", self->dso->name, word(choice),
					 word(choice >> 8), word(choice >> 16));
	struct frame *frame = NEW(struct frame);

	*frame = (struct frame){ .id = scramble(function), .name = name_of(self, function) };
	if (self->dso->kind == DSO_FILE) {
		frame->file = stringset_intern(&self->texts, file);
		frame->line = function % FUNCTIONS_A_FILE * 60 + offset % FUNCTION_BYTES / 20 + 1;
	}
	return frame;
}

/* A third of a program's locations are in inlined code. */
static struct frame *frame_at(struct made_up_symbolizer *self, uint64_t offset)
{
	const uint64_t function = offset / FUNCTION_BYTES, choice = scramble(offset);
	struct frame *compiled = new_frame(self, function, offset);

	compiled->start = function * FUNCTION_BYTES;
	compiled->end = compiled->start + FUNCTION_BYTES;
	compiled->idle = function == self->functions;
	if (compiled->idle)
		compiled->name = "default_idle";
	if (self->dso->kind != DSO_FILE || choice % 3)
		return compiled;

	struct frame *inlined =
		new_frame(self, self->functions + choice / 3 % INLINED_FUNCTIONS, 0);

	inlined->caller = compiled;
	return inlined;
}

static void symbolize(struct symbolizer *symbolizer, const struct location *locations,
		      const struct frame **frames, size_t count)
{
	struct made_up_symbolizer *self = CONTAINER_OF(symbolizer, struct made_up_symbolizer, base);

	for (size_t i = 0; i < count; i++) {
		struct idmap_entry *entry = idmap_put(&self->frames, locations[i].offset);

		frames[i] = entry->pointer = entry->pointer ?: frame_at(self, locations[i].offset);
	}
}

struct made_up_dso made_up_dso(enum dso_kind kind, const char *path, uint32_t functions)
{
	static const struct symbolizer_ops ops = { .symbolize = symbolize };
	static uint64_t inodes;
	struct dso *dso = dso_create(kind, path, &(struct file_id){ .inode = ++inodes }, NO_ID);
	struct made_up_symbolizer *self = NEW(struct made_up_symbolizer);

	*self = (struct made_up_symbolizer){ { &ops }, dso, .functions = functions };
	dso->symbolizer = &self->base;
	dso->symbols->generation = 1;
	dso->symbols->info.origin = kind == DSO_FILE ? "symtab" : "kallsyms";
	return (struct made_up_dso){ dso, functions };
}

/* Each is a fifth as likely as the one before. */
static unsigned skewed_choice(uint64_t *random, unsigned count)
{
	unsigned choice = 0;

	for (uint64_t bits = random_next(random); choice + 1 < count && bits % 5 == 0; bits /= 5)
		choice++;
	return choice;
}

/* Some functions have many callers, as the helpers of a real program do. */
static uint64_t callee_of(const struct call_walk *walk, const struct made_up_dso *code)
{
	const uint64_t choice = scramble(walk->site);

	return (choice >> 8) % (choice % 16 ? code->functions : code->functions / 50);
}

static void push(struct call_walk *walk, const struct made_up_dso *code, uint64_t function,
		 unsigned instruction)
{
	const uint64_t offset =
		function * FUNCTION_BYTES + (uint64_t)instruction * INSTRUCTION_BYTES;

	walk->stack = builder_stack(
		walk->builder, walk->stack,
		builder_location(walk->builder, code->dso, (struct location){ .offset = offset }));
	walk->site = offset ^ code->dso->id.inode << 48;
}

void call_walk_descend(struct call_walk *walk, const struct made_up_dso *code, unsigned frames,
		       double branching)
{
	while (frames--) {
		const uint64_t function = callee_of(walk, code);
		const bool branches = (double)(scramble(~function) % 100) < 100 * branching;

		push(walk, code, function,
		     SAMPLED_INSTRUCTIONS +
			     17 * (branches ? skewed_choice(walk->random, CALL_SITES) : 0));
	}
}

void call_walk_idle(struct call_walk *walk, const struct made_up_dso *kernel)
{
	push(walk, kernel, kernel->functions, 0);
}

void call_walk_end(struct call_walk *walk, const struct made_up_dso *code)
{
	const double share = random_share(walk->random);

	push(walk, code, callee_of(walk, code),
	     (unsigned)(share * share * share * SAMPLED_INSTRUCTIONS));
}
