#include "sources/symbolize/v8/names.h"

#include "core/base/memory.h"
#include "core/base/text.h"

#include <ctype.h>

static bool has_word(const char *list, const char *word, size_t length)
{
	for (const char *at = list; *at; at += strspn(at, " ")) {
		const size_t size = strcspn(at, " ");

		if (size == length && memcmp(at, word, length) == 0)
			return true;
		at += size;
	}
	return false;
}

static char *join(const char *owner, size_t owner_length, const char *between, const char *method)
{
	const bool is_acronym = method[0] && isupper((unsigned char)method[1]);

	return mem_printf("%.*s%s%c%s", (int)owner_length, owner, between,
			  is_acronym ? method[0] : tolower((unsigned char)method[0]), method + 1);
}

/* For those whose names do not say whether they are on the prototype. */
static char *name_by_owner(const char *internal)
{
	static const struct {
		const char *prefix, *shown;
		const char *methods; /* NULL for all */
	} owners[] = {
		{ "ArrayBuffer", "ArrayBuffer.", "IsView" },
		{ "Array", "Array.", "From FromAsync IsArray Of" },
		{ "Array", "Array.prototype.",
		  "Concat Every Filter ForEach Includes IndexOf Map Pop Push Reduce ReduceRight "
		  "Shift Some Unshift" },
		{ "Atomics", "Atomics.", NULL },
		{ "BigInt", "BigInt.", "AsIntN AsUintN" },
		{ "Date", "Date.", NULL },
		{ "Error", "Error.", "CaptureStackTrace" },
		{ "Global", "", NULL },
		{ "Json", "JSON.", "Parse Stringify" },
		{ "Map", "Map.", "GroupBy" },
		{ "Math", "Math.", NULL },
		{ "Number", "Number.", "IsFinite IsInteger IsNaN IsSafeInteger" },
		{ "Number", "", "ParseFloat ParseInt" },
		{ "Object", "Object.", NULL },
		{ "Promise", "Promise.", "All AllSettled Any Race Reject Try WithResolvers" },
		{ "Reflect", "Reflect.", NULL },
		{ "String", "String.", "FromCharCode FromCodePoint Raw" },
		{ "Symbol", "Symbol.", NULL },
		{ "TypedArray", "TypedArray.", "From Of" },
		{ "WeakMap", "WeakMap.prototype.", "Get" },
	};

	for (size_t i = 0; i < COUNT_OF(owners); i++) {
		const char *method = text_after(internal, owners[i].prefix);

		if (method && isupper((unsigned char)*method) &&
		    (!owners[i].methods || has_word(owners[i].methods, method, strlen(method))))
			return join("", 0, owners[i].shown, method);
	}
	return NULL;
}

char *v8_builtin_name(const char *internal)
{
	static const char infix[] = "Prototype", suffix[] = "Constructor";

	if (strstr(internal, "Continuation") || text_ends_with(internal, "Closure"))
		return NULL;
	if (text_ends_with(internal, suffix))
		return strcmp(internal, suffix)
			       ? mem_strndup(internal, strlen(internal) - strlen(suffix))
			       : NULL;

	autofree char *name = mem_strdup(text_after(internal, "Fast") ?: internal);
	char *prototype = strstr(name, infix);

	if (!prototype || text_equal(prototype, "PrototypeOf"))
		return name_by_owner(name);
	if (text_ends_with(name, "Intl"))
		name[strlen(name) - strlen("Intl")] = '\0';
	return prototype[strlen(infix)]
		       ? join(name, prototype - name, ".prototype.", prototype + strlen(infix))
		       : NULL;
}

char *v8_script_path(const char *name)
{
	const char *url = text_after(name, "file://");

	if (!url)
		return mem_strdup(name);

	char *path = mem_strndup(url, strcspn(url, "?#")), *to = path;

	for (const char *from = path; *from; to++) {
		const char digits[] = { from[1], from[1] ? from[2] : '\0', '\0' };
		uint64_t byte;
		const bool is_escape = *from == '%' && digits[1] && text_to_u64(digits, 16, &byte);

		*to = is_escape ? (char)byte : *from;
		from += is_escape ? 3 : 1;
	}
	*to = '\0';
	return path;
}

char *v8_package_name(const char *path)
{
	static const char folder[] = "/node_modules/";
	const char *package = NULL, *slash = strrchr(path, '/');

	if (text_after(path, "node:"))
		return mem_strdup("node");
	for (const char *at = path; (at = strstr(at, folder)); at++)
		package = at + strlen(folder);
	if (!package || package > slash)
		return mem_strdup(slash ? slash + 1 : path);

	const char *end = strchr(package, '/');

	if (*package == '@' && end != slash)
		end = strchr(end + 1, '/');
	return mem_strndup(package, end - package);
}
