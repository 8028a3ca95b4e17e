#include "top/transcript.h"

#include <errno.h>

#include "base/io.h"

#define MAX_READS 16 /* at once, so that a writer that never pauses cannot hold the reader */

static void drop_older_half(struct transcript *transcript)
{
	size_t half = TRANSCRIPT_BYTES / 2;
	const char *end = memchr(transcript->text + half, '\n', half / 2);
	size_t dropped = end ? (size_t)(end + 1 - transcript->text) : half;

	transcript->has_dropped |= transcript->printed < dropped;
	transcript->printed -= MIN(transcript->printed, dropped);
	transcript->length -= dropped;
	memmove(transcript->text, transcript->text + dropped, transcript->length);
}

bool transcript_read(struct transcript *transcript, int fd)
{
	for (int i = 0; i < MAX_READS; i++) {
		ssize_t size;

		if (transcript->length == TRANSCRIPT_BYTES)
			drop_older_half(transcript);
		size = read(fd, transcript->text + transcript->length,
			    TRANSCRIPT_BYTES - transcript->length);
		if (size <= 0)
			return size < 0 && errno == EAGAIN;
		while (size--)
			transcript->nr_lines += transcript->text[transcript->length++] == '\n';
	}
	return true;
}

void transcript_print(struct transcript *transcript, int fd)
{
	static const char note[] = "(earlier lines were not kept)\n";

	if (transcript->has_dropped)
		io_write(fd, note, sizeof(note) - 1);
	io_write(fd, transcript->text + transcript->printed,
		 transcript->length - transcript->printed);
	transcript->printed = transcript->length;
	transcript->has_dropped = false;
}

char *transcript_next_line(const struct transcript *transcript, size_t *offset)
{
	const char *start = transcript->text + *offset, *end;
	size_t length;

	if (*offset >= transcript->length)
		return NULL;
	end = memchr(start, '\n', transcript->length - *offset);
	length = end ? (size_t)(end - start) : transcript->length - *offset;
	*offset += length + 1;
	return mem_format("%.*s", (int)length, start);
}

size_t transcript_last_line(const struct transcript *transcript)
{
	const char *end = memrchr(transcript->text, '\n', MAX(transcript->length, 1) - 1);

	return end ? (size_t)(end + 1 - transcript->text) : 0;
}
