/*
 * One line of a fixed length, overwritten in place: a write within a sector is whole or absent
 * after a power cut, and works on a full disk.
 */
#include "push/bookmark.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/text.h"

#define MAGIC "stackfold-pushed 1"
#define MAX_FILE_BYTES 512
#define FILE_MODE 0644 /* whoever may copy the history may copy this */

bool bookmark_has(const struct bookmark *bookmark, uint64_t index)
{
	uint64_t bit = index - bookmark->first;

	return index < bookmark->first || (bit < BOOKMARK_WINDOW && bookmark->settled >> bit & 1);
}

void bookmark_add(struct bookmark *bookmark, uint64_t index)
{
	bookmark->settled |= 1ULL << (index - bookmark->first);
	for (; bookmark->settled & 1; bookmark->settled >>= 1)
		bookmark->first++;
}

static char *line_of(const struct bookmark *bookmark)
{
	return mem_format(MAGIC " %020" PRIu64 " %020" PRIu64 " %016" PRIx64 "\n", bookmark->number,
			  bookmark->first, bookmark->settled);
}

int bookmark_parse(const char *text, struct bookmark *ret)
{
	char *at = (char *)(text_after(text, MAGIC) ?: "");
	scoped(free_p) char *line = NULL;
	struct bookmark bookmark;

	bookmark.number = strtoull(at, &at, 10);
	bookmark.first = strtoull(at, &at, 10);
	bookmark.settled = strtoull(at, &at, 16);
	line = line_of(&bookmark);
	if (strcmp(line, text) != 0 || bookmark.settled & 1 || bookmark.first > UINT32_MAX)
		return -EBADMSG;
	*ret = bookmark;
	return 0;
}

static int open_file(const char *path, int flags)
{
	int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, FILE_MODE);

	return fd < 0 ? -errno : fd;
}

int bookmark_load(const char *path, struct bookmark *ret)
{
	scoped(close_p) int fd = open_file(path, O_RDONLY);
	scoped(vec_free) char_vec text = { 0 };

	return (fd < 0 ? fd : io_read_all(fd, MAX_FILE_BYTES, &text))
		       ?: bookmark_parse(text.items, ret);
}

int bookmark_save(const char *path, const struct bookmark *bookmark, bool syncs)
{
	scoped(close_p) int fd = open_file(path, O_WRONLY | O_CREAT);
	scoped(free_p) char *line = line_of(bookmark);
	size_t size = strlen(line);
	int err = fd < 0 ? fd : io_write(fd, line, size);

	/* A damaged one may be longer. */
	if (!err && lseek(fd, 0, SEEK_END) > (off_t)size && ftruncate(fd, (off_t)size))
		return -errno;
	return !err && syncs && fdatasync(fd) && errno != EINVAL ? -errno : err;
}
