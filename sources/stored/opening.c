#include "sources/stored/opening.h"

#include "core/base/text.h"
#include "sources/stored/archive.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

enum {
	MAGIC_SIZE = 8,
	START_SIZE = 4096,	/* tells one format from another */
	SEARCH_SIZE = 4 << 20,	/* in which to find a packet, where the first is damaged */
	PIPE_PATIENCE_MS = 2000 /* for those two, which a pipe may never have */
};

static bool starts_with(struct cursor bytes, const char *text)
{
	return bytes.left >= strlen(text) && !memcmp(bytes.at, text, strlen(text));
}

/* Nothing if the frame is cut or damaged before its first block ends. */
static struct cursor unpack_zstd(struct scanner *scanner, uint8_t *to, size_t size)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_outBuffer out = { to, .size = size };
	ZSTD_inBuffer in = {};

	for (size_t status = 1; context && status && !ZSTD_isError(status) && !out.pos;) {
		const struct cursor bytes = scanner_peek(scanner, in.size + 1, -1);

		if (bytes.left == in.size || in.size > SEARCH_SIZE)
			break;
		in = (ZSTD_inBuffer){ bytes.at, bytes.left, in.pos };
		status = ZSTD_decompressStream(context, &out, &in);
	}
	ZSTD_freeDCtx(context);
	return cursor_over(to, out.pos);
}

static struct cursor unpack_gzip(struct cursor bytes, uint8_t *to, size_t size)
{
	enum {
		WITH_GZIP_HEADER = 16
	};
	z_stream stream = { .next_in = (uint8_t *)bytes.at,
			    .avail_in = bytes.left,
			    .next_out = to,
			    .avail_out = size };

	if (inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK) {
		inflate(&stream, Z_SYNC_FLUSH);
		inflateEnd(&stream);
	}
	return cursor_over(to, size - stream.avail_out);
}

static bool has_packet(struct scanner *scanner)
{
	enum {
		MOST_TRIES = 16
	};
	struct cursor bytes = scanner_peek(scanner, SEARCH_SIZE, PIPE_PATIENCE_MS);
	struct packet packet;
	struct error error;
	size_t size;

	for (unsigned tries = 0; bytes.left && tries < MOST_TRIES; cursor_u8(&bytes)) {
		if (!packet_has_signature(bytes))
			continue;
		if (packet_read(&scanner->reader, bytes, &packet, &size, &error) == PACKET_READ)
			return true;
		tries++;
	}
	return false;
}

/* Two indices into the table of strings. */
static bool is_value_type(struct cursor bytes)
{
	struct message_field type, unit;

	return message_next_field(&bytes, &type) && message_next_field(&bytes, &unit) &&
	       !bytes.left && type.tag + unit.tag == 3 && type.number && unit.number;
}

/* It has no magic number, so this goes by the fields of profile.proto and their types. */
static bool is_pprof(struct cursor start)
{
	enum {
		SAMPLE_TYPE = 1,
		STRING_TABLE = 6,
		PERIOD_TYPE = 11,
		COMMENT = 13,
		LAST_FIELD = 15,
		FEWEST_FIELDS = 3,
	};
	const bool is_whole = start.left < START_SIZE;
	unsigned count = 0;
	bool has_type = false;

	for (struct message_field field; message_next_field(&start, &field); count++) {
		const bool has_bytes = field.tag <= STRING_TABLE || field.tag == PERIOD_TYPE;

		if (field.tag > LAST_FIELD ||
		    (field.tag != COMMENT && has_bytes != !!field.bytes.at))
			return false;
		has_type |= (field.tag == SAMPLE_TYPE || field.tag == PERIOD_TYPE) &&
			    is_value_type(field.bytes);
	}
	return has_type && count >= FEWEST_FIELDS && !(is_whole && start.failed);
}

/* frame;frame;frame 123 */
static bool is_folded(const char *text)
{
	const size_t length = strcspn(text, "\n");
	size_t number = length;

	while (number && isdigit((unsigned char)text[number - 1]))
		number--;
	return memchr(text, ';', length) &&
	       (text[length] ? number < length && text[number - 1] == ' ' : length == START_SIZE);
}

static bool refuse_exports(struct cursor start, struct error *error)
{
	autofree char *text = mem_strndup(start.left ? (const char *)start.at : "", start.left);
	const char *meaning =
		is_pprof(start) ? "a pprof profile, which `go tool pprof` or speedscope opens"
		: text_after(text, "{\"version\"") ? "a report in JSON, which jq reads"
		: text_after(text, "kind,")	   ? "a report in CSV, which a spreadsheet opens"
		: text_after(text, "ptop  ")	   ? "a report in text, which a pager shows"
		: *text == '<' && strstr(text, "<svg") ? "an SVG picture, which a browser opens"
		: is_folded(text) ? "folded stacks, which flamegraph.pl or speedscope opens"
				  : NULL;

	return !meaning ||
	       error_set(error, "it is %s; ptop opens perf.data, and what -o FILE.ptop writes",
			 meaning);
}

static bool identify_stream(struct opening *opening, struct error *error)
{
	struct scanner *scanner = &opening->scanner;
	struct cursor start = scanner_peek(scanner, MAGIC_SIZE, -1);
	uint8_t unpacked[START_SIZE];

	if (starts_with(start, "PERF") || starts_with(start, "2ELIFREP"))
		return true;
	if (packet_has_signature(start)) {
		const struct cursor content = unpack_zstd(scanner, unpacked, MAGIC_SIZE);

		/* One that was compressed again may still show its packets. */
		opening->is_stored = !content.left || memmem(content.at, content.left, "ptop", 4) ||
				     (!packet_has_signature(content) &&
				      !starts_with(content, "PERF") && has_packet(scanner));
		return true;
	}
	start = scanner_peek(scanner, START_SIZE, PIPE_PATIENCE_MS);
	start.left = MIN(start.left, START_SIZE);
	if (starts_with(start, "\x1f\x8b")) {
		start = unpack_gzip(scanner_peek(scanner, 0, 0), unpacked, sizeof(unpacked));
		return !is_pprof(start) || refuse_exports(start, error);
	}
	if (!refuse_exports(start, error))
		return false;
	opening->is_stored = has_packet(scanner);
	return true;
}

bool opening_init(struct opening *opening, const char *path, struct error *error)
{
	const bool is_stdin = text_equal(path, "-");
	const int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	*opening = (struct opening){ .scanner = { is_stdin ? "standard input" : path, .fd = fd } };
	if (fd < 0 || fstat(fd, &status) != 0 || isatty(fd))
		return true;
	if (S_ISDIR(status.st_mode)) {
		opening->is_stored = faccessat(fd, "data.0", F_OK, 0) != 0 && archive_is_in(fd);
		return true;
	}
	opening->scanner.is_pipe = !S_ISREG(status.st_mode);
	return identify_stream(opening, error) ||
	       error_prefix(error, "cannot read %s", opening->scanner.name);
}

void opening_deinit(struct opening *opening)
{
	if (opening->scanner.fd >= 0)
		close(opening->scanner.fd);
	scanner_deinit(&opening->scanner);
}
