#include "history/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "history/pack/pack.h"

/* One name will do, as there is one writer. A crash leaves it for the next to replace. */
#define PARTIAL ".stackfold-partial"
#define DIRECTORY_MODE 0750
#define FILE_MODE 0640
#define RELIST_NS (3600 * NS_PER_S) /* someone else may delete files */
#define LOCK_TRIES 20
#define LOCK_WAIT_US 25000

static uint64_t bytes_on_disk(uint64_t size)
{
	return ROUND_UP(size, HISTORY_BLOCK_BYTES);
}

static int open_file(int directory_fd, const struct history_file *file)
{
	return openat(directory_fd, catalog_file_name(file).text,
		      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* NULL unless every byte of it is as it was written. */
static struct pack *open_whole_pack(int directory_fd, const struct history_file *file)
{
	scoped(pack_free_p) struct pack *pack = NULL;
	int fd = open_file(directory_fd, file);

	return fd >= 0 && pack_open(fd, &pack) == 0 && pack_verify(pack) == 0 ? take(pack) : NULL;
}

/*
 * Makes spares of the loose intervals that the pack at `position` holds, which follow it in the
 * list. Names are not trusted for that: the pack may be damaged, or the loose files may come from
 * another history with the same numbers. Returns how many.
 */
static size_t find_spares(struct history_directory *directory, size_t position)
{
	kept_file_vec *files = &directory->files;
	const struct history_file *file = &files->items[position].file;
	scoped(pack_free_p) struct pack *pack = NULL;
	size_t end = position + 1, nr_kept = end;
	bool is_opened = false;

	for (; end < files->count && files->items[end].file.stamp.number <= file->last_number;
	     end++) {
		struct kept_file each = files->items[end];
		bool is_held =
			!each.file.nr_packed && history_file_may_hold(file, &each.file.stamp);

		if (is_held && !is_opened) {
			pack = open_whole_pack(directory->fd, file);
			is_opened = true;
		}
		if (is_held && pack && pack_index_find(&pack->index, &each.file.stamp)) {
			vec_push(&directory->spares, each);
			directory->spare_bytes += each.bytes;
			directory->bytes -= each.bytes;
		} else {
			files->items[nr_kept++] = each;
		}
	}
	if (nr_kept < end)
		memmove(files->items + nr_kept, files->items + end,
			(files->count - end) * sizeof(*files->items));
	files->count -= end - nr_kept;
	return end - nr_kept;
}

int history_directory_list(struct history_directory *directory)
{
	scoped(vec_free) history_file_vec files = { 0 };
	int err = catalog_list_files(directory->fd, &files);
	struct stat status;

	if (err)
		return err;
	directory->files.count = directory->bytes = 0;
	directory->spares.count = directory->spare_bytes = 0;
	vec_for_each(file, &files) {
		directory->last_number = MAX(directory->last_number, file->last_number);
		if (fstatat(directory->fd, catalog_file_name(file).text, &status,
			    AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		vec_push(&directory->files, { *file, bytes_on_disk(status.st_size) });
		directory->bytes += vec_last(&directory->files)->bytes;
	}
	for (size_t i = 0; i < directory->files.count; i++)
		if (directory->files.items[i].file.nr_packed)
			find_spares(directory, i);
	directory->listed_ns = clock_now_ns();
	directory->may_hold_foreign = true;
	return 0;
}

static int make_directories(const char *path)
{
	scoped(free_p) char *parent = mem_strdup(path);

	for (char *slash = parent;
	     *parent && (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
		*slash = '\0';
		mkdir(parent, 0755);
		*slash = '/';
	}
	if (mkdir(path, DIRECTORY_MODE) == 0)
		return chmod(path, DIRECTORY_MODE) ? -errno : 0;
	return errno == EEXIST ? 0 : -errno;
}

/* A daemon that was killed just now may still be on its way out. */
static int lock(int fd)
{
	for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB); tries++) {
		if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
			return -errno;
		usleep(LOCK_WAIT_US);
	}
	return 0;
}

/* One that holds anything else, or that is shared like /tmp, is not ours to change. */
static void close_to_others(int fd)
{
	scoped(closedir_p) DIR *listing =
		fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct stat status;
	int nr_entries = 0;

	while (listing && nr_entries <= 2 && readdir(listing))
		nr_entries++;
	if (listing && nr_entries <= 2 && fstat(fd, &status) == 0 && !(status.st_mode & S_ISVTX))
		fchmod(fd, status.st_mode & 07770);
}

int history_directory_open(struct history_directory *directory, const char *path)
{
	int err = make_directories(path);

	directory->path = path;
	directory->fd = err ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory->fd < 0)
		return err ?: -errno;
	err = lock(directory->fd);
	if (err) {
		close_p(&directory->fd);
		return err;
	}
	unlinkat(directory->fd, PARTIAL, 0);
	close_to_others(directory->fd);
	return history_directory_list(directory);
}

void history_directory_close(struct history_directory *directory)
{
	close_p(&directory->fd);
	vec_free(&directory->files);
	vec_free(&directory->spares);
}

/* It may have been removed, or moved aside, to make room. */
static int reopen_if_replaced(struct history_directory *directory)
{
	struct stat held, named;

	if (directory->fd >= 0 && fstat(directory->fd, &held) == 0 &&
	    stat(directory->path, &named) == 0 && held.st_dev == named.st_dev &&
	    held.st_ino == named.st_ino)
		return 0;
	close_p(&directory->fd);
	return history_directory_open(directory, directory->path);
}

static int write_partial(int directory_fd, const byte_vec *bytes)
{
	scoped(close_p) int fd =
		openat(directory_fd, PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat directory;
	int err = fd < 0 ? -errno : io_write(fd, bytes->items, bytes->count);

	if (err)
		return err;
	/* The directory's group may read it, or else no group. */
	if (fstat(directory_fd, &directory) == 0 && fchown(fd, -1, directory.st_gid) == 0)
		fchmod(fd, FILE_MODE);
	return fsync(fd) && errno != EINVAL ? -errno : 0;
}

static int name_partial(struct history_directory *directory, struct interval_stamp *stamp)
{
	struct stat status;

	do
		stamp->number = ++directory->last_number;
	while (fstatat(directory->fd, catalog_name(stamp).text, &status, AT_SYMLINK_NOFOLLOW) == 0);
	return renameat(directory->fd, PARTIAL, directory->fd, catalog_name(stamp).text) ? -errno
											 : 0;
}

int history_directory_add(struct history_directory *directory, struct interval_stamp stamp,
			  const byte_vec *bytes)
{
	int err = reopen_if_replaced(directory);

	if (err)
		return err;
	err = write_partial(directory->fd, bytes) ?: name_partial(directory, &stamp);
	if (err) {
		unlinkat(directory->fd, PARTIAL, 0);
		return err;
	}
	/*
	 * If this fails the file is there all the same, and writing it again would count it twice.
	 */
	fsync(directory->fd);
	vec_push(&directory->files, { history_file_of(&stamp), bytes_on_disk(bytes->count) });
	directory->bytes += vec_last(&directory->files)->bytes;
	return 0;
}

int history_directory_add_pack(struct history_directory *directory, const struct history_file *pack,
			       const byte_vec *bytes)
{
	struct kept_file kept = { *pack, bytes_on_disk(bytes->count) };
	struct interval_name name = catalog_file_name(pack);
	bool replaces = faccessat(directory->fd, name.text, F_OK, 0) == 0; /* a damaged one */
	int err = write_partial(directory->fd, bytes);
	size_t position;

	if (!err && renameat(directory->fd, PARTIAL, directory->fd, name.text))
		err = -errno;
	if (err) {
		unlinkat(directory->fd, PARTIAL, 0);
		return err;
	}
	if (replaces)
		return history_directory_list(directory);
	for (position = 0; position < directory->files.count &&
			   directory->files.items[position].file.stamp.number < pack->stamp.number;)
		position++;
	vec_insert(&directory->files, position, kept);
	directory->bytes += kept.bytes;
	return find_spares(directory, position) ? 0 : -EIO;
}

static bool is_ours(int directory_fd, const struct history_file *file)
{
	scoped(close_p) int fd = open_file(directory_fd, file);

	return fd >= 0 && (file->nr_packed ? pack_is_ours(fd) : interval_is_ours(fd));
}

/* 1 if it was deleted, 0 if it is gone or is another's, or a negative errno. */
static int delete_if_ours(int directory_fd, const struct history_file *file)
{
	if (!is_ours(directory_fd, file))
		return 0;
	return unlinkat(directory_fd, catalog_file_name(file).text, 0) ? -errno : 1;
}

void history_directory_drop_spares(struct history_directory *directory)
{
	kept_file_vec *spares = &directory->spares;

	if (!spares->count || (fsync(directory->fd) && errno != EINVAL))
		return;
	while (spares->count && delete_if_ours(directory->fd, &vec_last(spares)->file) >= 0)
		directory->spare_bytes -= spares->items[--spares->count].bytes;
}

/*
 * Drops files that the daemon did not write from the list, so that their size does not cause ours
 * to be deleted. This reads from every file, so it is called only when needed.
 */
static void forget_foreign_files(struct history_directory *directory)
{
	size_t nr_kept = 0;

	vec_for_each(kept, &directory->files) {
		if (is_ours(directory->fd, &kept->file))
			directory->files.items[nr_kept++] = *kept;
		else
			directory->bytes -= kept->bytes;
	}
	directory->files.count = nr_kept;
	directory->may_hold_foreign = false;
}

bool history_directory_has_room(struct history_directory *directory, uint64_t max_bytes,
				size_t coming_bytes)
{
	if (directory->may_hold_foreign &&
	    directory->bytes + bytes_on_disk(coming_bytes) > max_bytes)
		forget_foreign_files(directory);
	return directory->bytes + bytes_on_disk(coming_bytes) <= max_bytes;
}

size_t history_directory_prune(struct history_directory *directory,
			       const struct retention *retention, size_t coming_bytes)
{
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS;
	size_t nr_kept = 0, nr_deleted = 0;
	int result = 0;

	if (directory->fd < 0)
		return 0;
	if (clock_now_ns() > directory->listed_ns + RELIST_NS)
		history_directory_list(directory);
	if (!history_directory_has_room(directory, retention->max_bytes, coming_bytes))
		history_directory_drop_spares(directory);
	vec_for_each(kept, &directory->files) {
		bool is_too_old = stamp_end_ms(&kept->file.stamp) + retention->max_age_ms < now_ms;
		bool must_go = is_too_old || directory->bytes + bytes_on_disk(coming_bytes) >
						     retention->max_bytes;

		if (must_go && result >= 0)
			result = delete_if_ours(directory->fd, &kept->file);
		if (!must_go || result < 0) {
			directory->files.items[nr_kept++] = *kept;
			continue;
		}
		directory->bytes -= kept->bytes;
		directory->has_lacked_room |= result && !is_too_old;
		nr_deleted += result * history_file_nr_intervals(&kept->file);
	}
	directory->files.count = nr_kept;
	return nr_deleted;
}
