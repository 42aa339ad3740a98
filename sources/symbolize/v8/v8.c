#include "sources/symbolize/v8/v8.h"

#include "sources/symbolize/v8/frames.h"

static void free_file(struct runtime_file *base)
{
	struct v8_file *file = CONTAINER_OF(base, struct v8_file, base);

	v8_builtins_deinit(&file->builtins);
	v8_scripts_clear(&file->scripts);
	idmap_deinit(&file->named_builtins);
	array_free(&file->processes);
	free(file);
}

static struct runtime_file *read_file(const struct elf_layout *layout, UNUSED const char *path,
				      struct error *error)
{
	autoexports struct exports exports = exports_open(layout);
	struct v8_file *file = NEW(struct v8_file);

	if (v8_layout_read(&file->layout, &exports, error) &&
	    (v8_builtins_read(&file->builtins, layout, &file->layout) ||
	     error_set(error, "V8's builtins were not found in this build of node")))
		return &file->base;
	free_file(&file->base);
	return NULL;
}

static void configure(const struct runtime_file *file, UNUSED uint64_t bias,
		      struct runtime_config *config)
{
	config->v8 = CONTAINER_OF(file, const struct v8_file, base)->layout.config;
}

const struct runtime_class v8_class = {
	RUNTIME_V8,
	"v8",
	"JavaScript",
	V8_MAJOR_VERSION,
	.read_file = read_file,
	.free_file = free_file,
	.configure = configure,
	.size = sizeof(struct v8_process),
	.ops = { v8_has_code, v8_find_caller, v8_symbolize, .close = v8_process_close },
};
