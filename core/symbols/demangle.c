/*
 * libiberty demangles most names, in the spelling of c++filt, gdb and perf. LLVM's demangler gets
 * the C++ that libiberty refuses, such as concepts and requires clauses.
 */
#include "core/base/array.h"
#include "core/base/child.h"
#include "core/base/text.h"
#include "core/symbols/cxa_demangle.h"
#include "core/symbols/demangler_child.h"
#include "core/symbols/names.h"

#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where RPM systems keep it */
#endif

#define HEX_DIGITS "0123456789abcdef"
#define BASE_36_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE_62_DIGITS BASE_36_DIGITS "abcdefghijklmnopqrstuvwxyz"

enum {
	D_MANGLED_LIMIT = 256, /* D's cannot be stopped once it has begun */
	/* Each back reference can multiply libiberty's work by 1.44 while it prints nothing. */
	BACK_REFERENCE_LIMIT = 20,
	RUST_HASH_DIGITS = 16,
	OPTIONS = DMGL_PARAMS | DMGL_ANSI,
};

struct demangled {
	ARRAY(char) text;
	jmp_buf too_long;
};

typedef int demangler(const char *mangled, int options, demangle_callbackref put, void *output);

static bool ends_with(const struct demangled *output, const char *end)
{
	const size_t length = strlen(end), count = output->text.count;

	return count >= length && memcmp(output->text.items + count - length, end, length) == 0;
}

/* Back references let a short name stand for gigabytes. */
static void put(const char *text, size_t length, void *context)
{
	struct demangled *output = context;

	if (output->text.count + length > DEMANGLED_LIMIT)
		longjmp(output->too_long, 1);
	array_reserve(&output->text, output->text.count + length + 1);
	memcpy(array_extend(&output->text, length), text, length);
}

/* libiberty takes the digits of a constant over 64 bits from one byte too far into the name. */
static void put_rust(const char *text, size_t length, void *context)
{
	const bool is_shifted = length > 16 && text[length - 1] == '_' &&
				ends_with(context, "0x") && strspn(text, HEX_DIGITS) == length - 1;

	put(text - is_shifted, length, context);
}

static bool fill(struct demangled *output, demangler *demangle, const char *name, int options)
{
	if (!setjmp(output->too_long))
		return demangle(name, options, name[1] == 'R' ? put_rust : put, output);
	output->text.count = 0;
	put(name, strlen(name), output);
	return true;
}

/* NULL if the name is refused. One that is too long stays as it is, and is not tried again. */
static char *run(demangler *demangle, const char *name, int options)
{
	struct demangled output;

	memset(&output.text, 0, sizeof(output.text));
	if (!fill(&output, demangle, name, options)) {
		array_free(&output.text);
		return NULL;
	}
	array_push(&output.text, '\0');
	return output.text.items;
}

/*
 * Where a Rust name ends and any suffix such as .llvm.123 starts; NULL if it is not Rust's. The
 * older names are valid C++ names too, but for the hash at their end.
 */
static const char *rust_name_end(const char *name)
{
	if (name[1] == 'R')
		return strchrnul(name, '.');
	for (const char *at = name; (at = strstr(at, "17h"));) {
		at += strlen("17h");

		const size_t digits = strspn(at, HEX_DIGITS);

		if (digits == RUST_HASH_DIGITS && at[digits] == 'E' && strchr(".", at[digits + 1]))
			return at + digits + 1;
	}
	return NULL;
}

static char *demangle_rust(const char *name, const char *suffix)
{
	autofree char *bare = mem_strndup(name, suffix - name);
	autofree char *full = run(rust_demangle_callback, bare, OPTIONS);
	/* A part that was split off has a row of its own, so it needs a name of its own. */
	const char *part = strstr(suffix, ".cold")   ? ".cold"
			   : strstr(suffix, ".warm") ? ".warm"
						     : NULL;

	/* libiberty stops decoding an older name at the first character outside ASCII. */
	if (!full || (name[1] == 'Z' && strchr(full, '$')))
		return NULL;
	return part ? mem_printf("%s%s", full, part) : TAKE(full);
}

static char *demangle_with_libiberty(const char *name)
{
	char *full = run(cplus_demangle_v3_callback, name, OPTIONS | DMGL_NO_RECURSE_LIMIT);

	/* It prints a comma after an empty pack that comes first. */
	char *to = full ? strstr(full, "<, ") : NULL;

	for (const char *from = to; to && (*to++ = *from++);)
		while (to[-1] == '<' && text_after(from, ", "))
			from += 2;
	return full;
}

/* Its "f() (.cold)" is given libiberty's spelling. */
static char *demangle_with_llvm(const char *name)
{
	autofree char *full = __cxa_demangle(name, NULL, NULL, NULL);
	const char *suffix = full ? strstr(full, " (.") : NULL;

	while (suffix && text_after(suffix, " (.."))
		suffix = strstr(suffix + 1, " (.");
	if (!suffix)
		return TAKE(full);
	return mem_printf("%.*s [clone %.*s]", (int)(suffix - full), full, (int)strlen(suffix) - 3,
			  suffix + 2);
}

/* In the child. */
static char *demangle_unbounded(const char *name)
{
	const char *rust_end = rust_name_end(name);

	if (rust_end)
		return demangle_rust(name, rust_end);
	return demangle_with_libiberty(name) ?: demangle_with_llvm(name);
}

__attribute__((constructor)) static void become_child_if_asked(void)
{
	if (child_is(DEMANGLER_CHILD_NAME))
		demangler_child_serve(demangle_unbounded);
}

/* These count S_, T0_ and the like. Some are only parts of identifiers, which does no harm. */
static bool has_many_back_references(const char *name)
{
	size_t count = 0;

	for (const char *at = name; (at = strpbrk(at, "ST"));) {
		const char *end = at + strspn(at, BASE_36_DIGITS);

		count += *end == '_';
		at = end;
	}
	return count > BACK_REFERENCE_LIMIT;
}

/* libiberty counts through the lifetimes of a for<> even where it prints none. */
static bool binds_many_lifetimes(const char *name)
{
	for (const char *at = name; (at = strchr(at + 1, 'G'));) {
		const size_t digits = strchr("FD", at[-1]) ? strspn(at + 1, BASE_62_DIGITS) : 0;

		if (digits > 1)
			return true;
	}
	return false;
}

static char *demangle(const char *name)
{
	if (name[1] == 'D')
		return strlen(name) <= D_MANGLED_LIMIT ? dlang_demangle(name, OPTIONS) : NULL;

	const char *rust_end = rust_name_end(name);

	if (name[1] == 'R' ? binds_many_lifetimes(name) : has_many_back_references(name))
		return demangle_in_child(name);
	if (rust_end)
		return demangle_rust(name, rust_end);
	return demangle_with_libiberty(name) ?: name[1] == 'Z' ? demangle_in_child(name) : NULL;
}

char *name_demangle(const char *name)
{
	const size_t length = strcspn(name, "@");

	if (length < 3 || length > MANGLED_LIMIT || name[0] != '_' || !strchr("ZRDG", name[1]))
		return mem_strdup(name);

	autofree char *mangled = name[length] ? mem_strndup(name, length) : NULL;
	autofree char *full = demangle(mangled ? mangled : name);

	if (!full)
		return mem_strdup(name);
	return name[length] ? mem_printf("%s%s", full, name + length) : TAKE(full);
}

size_t name_length_less_hash(const char *name)
{
	const size_t length = strlen(name), hash = strlen("::h") + RUST_HASH_DIGITS;
	const char *rest = length > hash ? text_after(name + length - hash, "::h") : NULL;

	return rest && strspn(rest, HEX_DIGITS) == RUST_HASH_DIGITS ? length - hash : length;
}
