#include "tui/cli/symbol_reader.h"

#include "core/base/text.h"
#include "sources/symbolize/image.h"

void symbol_reader_init(struct symbol_reader *reader, const struct symbol_options *options)
{
	*reader = (struct symbol_reader){ .notices = notices_create(),
					  .debuginfod = options->debuginfod };
	symbolizers_init(&reader->symbolizers,
			 &(struct symbolizers_options){ .symfs = options->symfs,
							.notices = reader->notices });
}

void symbol_reader_deinit(struct symbol_reader *reader)
{
	struct notice_list list = {};

	notices_read(reader->notices, &list);
	array_each(notice, &list.all) {
		autofree char *text = text_printable(notice->text);

		fprintf(stderr, "ptop: %s\n", text);
	}
	notice_list_deinit(&list);
	symbolizers_deinit(&reader->symbolizers);
	notices_destroy(reader->notices);
}

struct symbols *symbol_reader_load(struct symbol_reader *reader, struct image *image,
				   bool with_variables)
{
	if (reader->debuginfod)
		image_fetch(image, NULL);
	return image_load(image, with_variables);
}
