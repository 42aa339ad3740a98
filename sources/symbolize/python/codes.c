#include "sources/symbolize/python/codes.h"

#include "core/base/text.h"

enum {
	UTF8_LIMIT = 4,
	LAST_CHARACTER = 0x10ffff,
	/* A file name's byte that is not UTF-8 becomes one of these surrogates. */
	FIRST_ESCAPED_BYTE = 0xdc80,
	LAST_ESCAPED_BYTE = 0xdcff,
};

static char *put_utf8(char *to, uint32_t character)
{
	if (character > LAST_CHARACTER)
		character = '?';
	if (character < 0x80 ||
	    (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE)) {
		*to++ = (char)character;
		return to;
	}

	unsigned following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	*to++ = (char)(0xff80 >> following | character >> 6 * following);
	while (following--)
		*to++ = (char)(0x80 | (character >> 6 * following & 0x3f));
	return to;
}

/* To be freed. It ends at a NUL, if there is one. */
static char *decode_str(struct cursor str, unsigned width)
{
	char text[PYTHON_STRING_LIMIT * UTF8_LIMIT], *end = text;

	for (size_t i = 0; i < PYTHON_STRING_LIMIT && str.left; i++)
		end = put_utf8(end, width == 4	 ? cursor_u32(&str)
				    : width == 2 ? cursor_u16(&str)
						 : cursor_u8(&str));
	return mem_strndup(text, end - text);
}

static char *top_package(const char *module)
{
	return mem_strndup(module, strcspn(module, ".>"));
}

/* To be freed. The module is the __package__ or __name__ in the code's globals, or empty. */
static char *package_of(const char *file, const char *module)
{
	const char *frozen = text_after(file, "<frozen "), *slash = strrchr(file, '/');
	const char *installed = strstr(file, "-packages/");

	if (frozen)
		return top_package(frozen);
	/* Any module may run the same "<string>", and the code's id does not tell which did. */
	if (*file == '<')
		return mem_strdup(file);
	if (*module && *module != '<' && !text_equal(module, "__main__") &&
	    !text_equal(module, "__mp_main__"))
		return top_package(module);
	if (installed) {
		installed = strchr(installed, '/') + 1;
		return mem_strndup(installed, strcspn(installed, "./"));
	}
	return mem_strdup(slash ? slash + 1 : *file ? file : "<unknown>");
}

static void free_codes(struct idmap *map)
{
	array_each(entry, &map->entries) {
		struct python_code *code = entry->pointer;

		free(code->package);
		free(code->name);
		free(code->file);
		array_free(&code->lines.spans);
		free(code);
	}
	idmap_deinit(map);
}

void python_codes_add(struct python_codes *codes, const void *description, size_t size)
{
	struct cursor record = cursor_over(description, size), texts[PYTHON_TEXT_COUNT];
	struct python_description header;

	cursor_copy(&record, &header, sizeof(header));
	for (int text = 0; text < PYTHON_TEXT_COUNT; text++)
		texts[text] = cursor_slice(&record, header.sizes[text]);
	if (record.failed || header.id == PYTHON_FRAMES_CUT)
		return;
	if (header.generation > codes->generation) {
		free_codes(&codes->previous);
		*codes = (struct python_codes){ header.generation, codes->sweeps_seen,
						.previous = codes->current };
	}

	struct idmap_entry *entry = idmap_put(&codes->current, header.id);

	if (entry->pointer)
		return;

	struct python_code *code = entry->pointer = NEW(struct python_code);
	autofree char *module = decode_str(texts[PYTHON_MODULE], header.widths[PYTHON_MODULE]);

	code->name = decode_str(texts[PYTHON_NAME], header.widths[PYTHON_NAME]);
	code->file = decode_str(texts[PYTHON_FILE], header.widths[PYTHON_FILE]);
	code->package = package_of(code->file, module);
	code->first_line = header.first_line;
	code->lines =
		python_lines_decode(texts[PYTHON_LINE_TABLE], header.minor, header.first_line);
}

struct python_code *python_codes_find(struct python_codes *codes, uint64_t id)
{
	struct python_code *code = idmap_pointer(&codes->current, id);

	/* BPF reads a thread only once in a wait, however long that lasts. */
	if (!code && (code = idmap_pointer(&codes->previous, id))) {
		idmap_remove(&codes->previous, id);
		idmap_put(&codes->current, id)->pointer = code;
	}
	return code;
}

void python_codes_forget_functions(struct python_codes *codes)
{
	array_each(entry, &codes->current.entries)
		((struct python_code *)entry->pointer)->function = NULL;
	array_each(entry, &codes->previous.entries)
		((struct python_code *)entry->pointer)->function = NULL;
}

void python_codes_deinit(struct python_codes *codes)
{
	free_codes(&codes->current);
	free_codes(&codes->previous);
}
