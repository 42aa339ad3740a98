#include "core/base/memory.h"

#include <string.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("ptop: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *mem_alloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *mem_copy(const void *memory, size_t size)
{
	void *copy = mem_resize(NULL, 1, size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *mem_strdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *mem_strndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

FILE *mem_stream(char **text, size_t *size)
{
	return checked(open_memstream(text, size));
}

char *mem_vprintf(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	return text;
}
