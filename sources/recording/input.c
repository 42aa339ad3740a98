#include "sources/recording/input.h"

#include "core/base/memory.h"
#include "sources/recording/format.h"

#include <errno.h>
#include <poll.h>

enum {
	WINDOW_BYTES = 2 * (RECORD_SIZE_LIMIT + 1),
	PIPE_PATIENCE_MS = 100 /* how long a request to quit can go unseen */
};

size_t window_make_room(struct window *window)
{
	if (!window->bytes)
		window->bytes = mem_resize(NULL, 1, WINDOW_BYTES);
	memmove(window->bytes, window->bytes + window->start, window_size(window));
	window->end -= window->start;
	window->start = 0;
	return WINDOW_BYTES - window->end;
}

enum input_result input_fill(struct input *input)
{
	struct window *window = &input->window;
	const size_t room = window_make_room(window);
	const size_t wanted = MIN(room, input->limit - input->offset);
	struct pollfd writer = { .fd = input->fd, .events = POLLIN };

	if (input->is_pipe && poll(&writer, 1, PIPE_PATIENCE_MS) <= 0)
		return INPUT_IDLE;

	uint8_t *to = window->bytes + window->end;
	const ssize_t count = input->is_pipe ? read(input->fd, to, wanted)
					     : pread(input->fd, to, wanted, (off_t)input->offset);

	if (count < 0)
		return errno == EINTR || errno == EAGAIN ? INPUT_IDLE : INPUT_FAILED;
	window->end += count;
	input->offset += count;
	return count ? INPUT_READ : INPUT_END;
}

uint64_t input_position(const struct input *input)
{
	return input->offset - window_size(&input->window);
}

void input_deinit(struct input *input)
{
	free(input->window.bytes);
	input->window = (struct window){};
}
