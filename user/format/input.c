#include "format/input.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"

#define BLOCK_BYTES (128 << 10)
#define REPLACEMENT_CHARACTER 0xfffd

static void append_utf8(char_vec *text, uint32_t code)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int nr_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	vec_push(text, (char)(leads[nr_more] | code >> 6 * nr_more));
	while (nr_more--)
		vec_push(text, (char)(0x80 | (code >> 6 * nr_more & 0x3f)));
}

static uint32_t unit_at(const struct input *input, size_t at)
{
	const uint8_t *bytes = input->undecoded.items + at;

	return input->encoding == INPUT_UTF16_LE ? bytes[1] << 8 | bytes[0]
						 : bytes[0] << 8 | bytes[1];
}

/*
 * Decodes what `data` has from `start` on. iconv() would need modules that a static program lacks.
 */
static void decode_utf16(struct input *input, size_t start)
{
	byte_vec *raw = &input->undecoded;
	size_t at = 0;

	vec_append(raw, input->data.items + start, input->data.count - start);
	input->data.count = start;
	for (; at + (input->has_ended ? 2 : 4) <= raw->count; at += 2) {
		uint32_t code = unit_at(input, at),
			 low = at + 4 <= raw->count ? unit_at(input, at + 2) : 0;

		if (code >> 10 == 0x36 && low >> 10 == 0x37) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
			at += 2;
		}
		append_utf8(&input->data, code >> 11 == 0x1b ? REPLACEMENT_CHARACTER : code);
	}
	if (input->has_ended && at < raw->count)
		append_utf8(&input->data, REPLACEMENT_CHARACTER);
	raw->count -= at;
	memmove(raw->items, raw->items + at, raw->count);
}

int input_read_more(struct input *input)
{
	size_t start = input->data.count;
	int size = gzread(input->file, vec_extend(&input->data, BLOCK_BYTES), BLOCK_BYTES);
	int err = -errno, code;

	input->data.count = start + MAX(size, 0);
	input->nr_read += MAX(size, 0);
	input->has_ended = size < BLOCK_BYTES;
	gzerror(input->file, &code);
	if (code == Z_ERRNO)
		return log_failure(err ?: -EIO, "cannot read %s: %s", input->name, strerror(-err));
	if (code != Z_OK)
		return log_failure(
			-EBADMSG,
			"cannot read %s: its gzip data is %s; copy it again, or save what is left with zcat",
			input->name, code == Z_BUF_ERROR ? "cut short" : "damaged");
	if (input->encoding != INPUT_BYTES)
		decode_utf16(input, start);
	return 0;
}

/* By the byte order mark, or else by the zeros of ASCII characters. */
static bool is_utf16(const char_vec *data, size_t high)
{
	const uint8_t *bytes = (const uint8_t *)data->items;

	if (data->count >= 2 && bytes[high] == 0xfe && bytes[!high] == 0xff)
		return true;
	for (size_t at = 0; at < 8; at += 2)
		if (data->count < 8 || bytes[at + high] || !bytes[at + !high])
			return false;
	return true;
}

int input_open(struct input *input, int fd, const char *name)
{
	struct stat status;
	int err;

	*input = (struct input){ .name = name, .fd = fd };
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		input->file_bytes = status.st_size;
	input->file = gzdopen(fd, "rb");
	if (!input->file) {
		close(fd);
		return log_failure(-ENOMEM, "cannot read %s: %s", name, strerror(ENOMEM));
	}
	gzbuffer(input->file, BLOCK_BYTES / 2); /* larger reads then go straight to `data` */
	err = input_read_more(input);
	if (!err && (is_utf16(&input->data, 1) || is_utf16(&input->data, 0))) {
		input->encoding = is_utf16(&input->data, 1) ? INPUT_UTF16_LE : INPUT_UTF16_BE;
		decode_utf16(input, 0);
	}
	return err;
}

void input_free(struct input *input)
{
	if (input->file)
		gzclose(input->file);
	vec_free(&input->data);
	vec_free(&input->undecoded);
}

int input_check_size(const struct input *input, uint64_t max_bytes)
{
	if (MAX(input->nr_read, input->file_bytes) <= max_bytes)
		return 0;
	return log_failure(-EFBIG,
			   "%s is larger than the limit of %" PRIu64
			   " MiB for its format, without compression; give a part of it",
			   input->name, max_bytes >> 20);
}
