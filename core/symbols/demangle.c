#include "core/base/array.h"
#include "core/base/text.h"
#include "core/symbols/names.h"

#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where RPM systems keep it */
#endif

enum {
	MANGLED_LIMIT = 8192,  /* the C++ demangler takes stack in proportion */
	D_MANGLED_LIMIT = 256, /* D's cannot be stopped once it has begun */
	DEMANGLED_LIMIT = 65536,
};

struct demangled {
	ARRAY(char) text;
	jmp_buf too_long;
};

typedef int demangler(const char *mangled, int options, demangle_callbackref put, void *output);

/* Back references let a short name stand for gigabytes. */
static void put(const char *text, size_t length, void *context)
{
	struct demangled *output = context;

	if (output->text.count + length > DEMANGLED_LIMIT)
		longjmp(output->too_long, 1);
	array_reserve(&output->text, output->text.count + length + 1);
	memcpy(array_extend(&output->text, length), text, length);
}

static bool run(demangler *demangle, const char *name, int options, struct demangled *output)
{
	output->text.count = 0;
	if (setjmp(output->too_long))
		return false;
	return demangle(name, options, put, output);
}

/* Older versions of libiberty refuse the suffix that ThinLTO adds. */
static bool run_rust(const char *name, int options, struct demangled *output)
{
	const char *suffix = strstr(name, ".llvm.");
	autofree char *bare = suffix ? mem_strndup(name, suffix - name) : NULL;

	return run(rust_demangle_callback, bare ?: name, options, output);
}

static char *demangle(const char *name)
{
	const int options = DMGL_PARAMS | DMGL_ANSI;
	struct demangled output;

	if (name[1] == 'D')
		return strlen(name) <= D_MANGLED_LIMIT ? dlang_demangle(name, options) : NULL;
	memset(&output.text, 0, sizeof(output.text));
	/* Rust's older names are valid C++ names too, but for the hash at their end. */
	if (((name[1] == 'R' || strstr(name, "17h")) && run_rust(name, options, &output)) ||
	    run(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT, &output)) {
		array_push(&output.text, '\0');
		return output.text.items;
	}
	array_free(&output.text);
	return NULL;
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
	const size_t length = strlen(name), digits = 16, hash = strlen("::h") + digits;
	const char *rest = length > hash ? text_after(name + length - hash, "::h") : NULL;

	return rest && strspn(rest, "0123456789abcdef") == digits ? length - hash : length;
}
