#include "sources/perfdata/input.h"

#include "core/base/memory.h"
#include "sources/perfdata/format.h"

#include <errno.h>
#include <poll.h>

enum {
	BUFFER_BYTES = 2 * (RECORD_SIZE_LIMIT + 1),
	PIPE_PATIENCE_MS = 100 /* how long a request to quit can go unseen */
};

size_t buffer_make_room(struct buffer *buffer)
{
	if (!buffer->bytes)
		buffer->bytes = mem_resize(NULL, 1, BUFFER_BYTES);
	memmove(buffer->bytes, buffer->bytes + buffer->start, buffer_size(buffer));
	buffer->end -= buffer->start;
	buffer->start = 0;
	return BUFFER_BYTES - buffer->end;
}

enum input_result input_fill(struct input *input)
{
	struct buffer *buffer = &input->buffer;
	const size_t room = buffer_make_room(buffer);
	const size_t wanted = MIN(room, input->limit - input->offset);
	struct pollfd writer = { .fd = input->fd, .events = POLLIN };

	if (input->is_pipe && poll(&writer, 1, PIPE_PATIENCE_MS) <= 0)
		return INPUT_IDLE;

	uint8_t *to = buffer->bytes + buffer->end;
	const ssize_t count = input->is_pipe ? read(input->fd, to, wanted)
					     : pread(input->fd, to, wanted, (off_t)input->offset);

	if (count < 0)
		return errno == EINTR || errno == EAGAIN ? INPUT_IDLE : INPUT_FAILED;
	buffer->end += count;
	input->offset += count;
	return count ? INPUT_READ : INPUT_END;
}

uint64_t input_position(const struct input *input)
{
	return input->offset - buffer_size(&input->buffer);
}

void input_deinit(struct input *input)
{
	free(input->buffer.bytes);
	input->buffer = (struct buffer){};
}
