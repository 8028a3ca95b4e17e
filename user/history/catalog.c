#include "history/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "history/pack/format.h"

#define ENDING ".folded.gz"
#define WALL_ENDING ".wall"
#define PACK_ENDING ".pack"
#define WALL_PACK_ENDING ".wall-pack"
#define MAX_DURATION_MS (1000 * MS_PER_DAY)
#define MAX_START_MS (3000000 * MS_PER_DAY) /* past the year 9999 */

struct interval_name catalog_file_name(const struct history_file *file)
{
	const struct interval_stamp *stamp = &file->stamp;
	struct timestamp_text start = timestamp_utc(stamp->start_ms);
	struct interval_name name;
	size_t length = 0;

	/* Many tools take a name with a colon for a remote one. */
	for (const char *at = start.text; *at; at++)
		if (*at != '-' && *at != ':')
			name.text[length++] = *at;
	length += snprintf(name.text + length, sizeof(name.text) - length,
			   "-%" PRIu64 "ms-%" PRIu64, stamp->duration_ms, stamp->number);
	if (file->nr_packed)
		snprintf(name.text + length, sizeof(name.text) - length,
			 "-%" PRIu64 "-%" PRIu32 "%s", file->last_number, file->nr_packed,
			 stamp->is_wall ? WALL_PACK_ENDING : PACK_ENDING);
	else
		snprintf(name.text + length, sizeof(name.text) - length, "%s",
			 stamp->is_wall ? WALL_ENDING : ENDING);
	return name;
}

struct interval_name catalog_name(const struct interval_stamp *stamp)
{
	return catalog_file_name(&(struct history_file){ *stamp });
}

bool stamp_is_plausible(const struct interval_stamp *stamp)
{
	return stamp->start_ms <= MAX_START_MS && stamp->duration_ms <= MAX_DURATION_MS &&
	       stamp->number <= INT64_MAX;
}

bool history_file_may_hold(const struct history_file *file, const struct interval_stamp *stamp)
{
	return file->nr_packed && stamp->number >= file->stamp.number &&
	       stamp->number <= file->last_number && stamp->start_ms >= file->stamp.start_ms &&
	       stamp_end_ms(stamp) <= stamp_end_ms(&file->stamp) &&
	       stamp->is_wall == file->stamp.is_wall;
}

/* A name is ours only if it is spelled exactly as we would spell it. */
static bool parse_name(const char *name, struct history_file *file)
{
	struct interval_stamp *stamp = &file->stamp;
	struct tm time = { 0 };
	char *at = strptime(name, "%4Y%2m%2dT%2H%2M%2S.", &time);

	if (!at)
		return false;
	stamp->is_wall =
		text_ends_with(name, WALL_ENDING) || text_ends_with(name, WALL_PACK_ENDING);
	stamp->start_ms = timegm(&time) * MS_PER_S + strtoul(at, &at, 10);
	stamp->duration_ms = strtoull(text_after(at, "Z-") ?: at, &at, 10);
	stamp->number = strtoull(text_after(at, "ms-") ?: at, &at, 10);
	file->last_number = *at == '-' ? strtoull(at + 1, &at, 10) : stamp->number;
	file->nr_packed = *at == '-' ? strtoul(at + 1, NULL, 10) : 0;
	return stamp_is_plausible(stamp) && file->nr_packed <= PACK_MAX_INTERVALS &&
	       file->last_number >= stamp->number && file->last_number <= INT64_MAX &&
	       strcmp(catalog_file_name(file).text, name) == 0;
}

static int compare_files(const void *a, const void *b)
{
	const struct history_file *x = a, *y = b;

	return COMPARE(x->stamp.number, y->stamp.number)
		       ?: COMPARE(y->nr_packed, x->nr_packed)
				  ?: COMPARE(x->stamp.start_ms, y->stamp.start_ms);
}

static int list_kind(DIR *directory, bool wants_packs, history_file_vec *files)
{
	const struct dirent *entry;
	struct history_file file;

	rewinddir(directory);
	while (errno = 0, (entry = readdir(directory)))
		if (text_ends_with(entry->d_name, "pack") == wants_packs &&
		    parse_name(entry->d_name, &file))
			vec_push(files, file);
	return errno == ENOENT ? 0 : -errno;
}

/*
 * Loose files are listed first, and then packs. In one reading, a pack could appear behind the
 * reader while its intervals are deleted ahead of it, and both be missed. A pack is there before
 * its intervals go, so a second reading finds it.
 */
int catalog_list_files(int directory_fd, history_file_vec *files)
{
	scoped(close_p) int fd = openat(directory_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(closedir_p) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	int err;

	if (!directory)
		return -errno;
	take_fd(&fd);
	files->count = 0;
	err = list_kind(directory, false, files) ?: list_kind(directory, true, files);
	vec_sort(files, compare_files);
	return err;
}

int catalog_list(int directory_fd, stamp_vec *stamps)
{
	scoped(vec_free) history_file_vec files = { 0 };
	int err = catalog_list_files(directory_fd, &files);

	stamps->count = 0;
	vec_for_each(file, &files)
		if (!file->nr_packed)
			vec_push(stamps, file->stamp);
	return err;
}
