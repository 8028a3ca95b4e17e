#include "workers/recorded_file.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "elf/debug_paths.h"
#include "workers/file_status.h"

#define PERF_BUILD_ID_DIGITS 40

static bool is_vdso(const struct location *location)
{
	return strcmp(location->path, RECORDED_VDSO) == 0;
}

static void add_directory(place_vec *places, const struct location *location, const char *directory)
{
	const char *id = location->build_id;

	/* As perf's cache has it, then an old perf's or Fedora's, then a debuginfod client's. */
	vec_push(places, mem_format("%s/.build-id/%.2s/%s/%s", directory, id, id + 2,
				    is_vdso(location) ? "vdso" : "elf"));
	vec_push(places, mem_format("%s/.build-id/%.2s/%s", directory, id, id + 2));
	vec_push(places, mem_format("%s/%s/executable", directory, id));
	/* A name from the recording must not lead out of the user's directory. */
	if (!strstr(location->path, "../"))
		vec_push(places, mem_format("%s/%s", directory, location->path));
	vec_push(places, mem_format("%s/%s", directory, text_base_name(location->path)));
}

static void add_debug_files(place_vec *places, const struct location *location,
			    char *const *directories)
{
	struct debug_search search = { .directories = directories, .path = location->path };
	scoped(free_p) char *name = mem_format("%s.debug", text_base_name(location->path));
	scoped(debug_paths_free) debug_path_vec paths = { 0 };
	scoped(vec_free) byte_vec id = { 0 };

	for (const char *at = location->build_id; at[0] && at[1]; at += 2)
		vec_push(&id, strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16));
	paths = debug_paths_of_debug_file(&search, &id, name);
	vec_for_each(path, &paths)
		if (path->root != ROOT_TARGET)
			vec_push(places, take(path->text));
}

place_vec recorded_file_places(const struct location *location, char *const *directories)
{
	place_vec places = { 0 };

	if (location->path[0] == '/' || is_vdso(location))
		vec_push(&places, mem_strdup(location->path));
	if (strlen(location->build_id) <= 2)
		return places;
	for (char *const *directory = directories; *directory; directory++)
		add_directory(&places, location, *directory);
	if (location->layout.kind)
		add_debug_files(&places, location, directories);
	return places;
}

void recorded_file_free_places(place_vec *places)
{
	vec_for_each(place, places)
		free(*place);
	vec_free(places);
}

/* File systems use an inode's number again, and most count its generations. */
static bool is_other_generation(int fd, uint32_t recorded)
{
	long generation = 0; /* the kernel writes an int, whatever the request's size says */

	return recorded && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	       (uint32_t)generation != recorded;
}

bool recorded_is_inode(int fd, uint32_t device, uint64_t inode, uint32_t generation)
{
	return inode && file_status_is_inode(fd, device, inode) &&
	       !is_other_generation(fd, generation);
}

/* perf links files into its cache, which changes their ctime alone. */
uint64_t recorded_change_ns(const struct stat *status)
{
	return clock_ns_of(status->st_nlink > 1 ? status->st_mtim : status->st_ctim);
}

static bool is_recorded_inode(const struct location *location, int fd, const struct stat *status)
{
	return recorded_change_ns(status) <= location->mapped_at_ns &&
	       recorded_is_inode(fd, location->device, location->inode, location->generation);
}

int recorded_file_open(const struct location *location, const char *path, struct stat *ret_status)
{
	scoped(close_p) int fd = -1;

	if (strcmp(path, RECORDED_VDSO) == 0 && location->build_id[0])
		return locate_open(&(struct location){ .origin = ORIGIN_VDSO }, -1, -1, ret_status);
	fd = path[0] == '[' ? -ENOENT : io_open_regular(path);
	if (fd < 0)
		return fd;
	if (fstat(fd, ret_status))
		return -errno;
	if (!location->build_id[0] && !is_recorded_inode(location, fd, ret_status))
		return ERROR_NOT_AS_RECORDED;
	return take_fd(&fd);
}

bool recorded_build_id_matches(const char *recorded, const char *found)
{
	size_t length = strlen(found);

	if (strlen(recorded) != PERF_BUILD_ID_DIGITS || !length)
		return length && strcmp(recorded, found) == 0;
	length = MIN(length, PERF_BUILD_ID_DIGITS);
	return memcmp(recorded, found, length) == 0 &&
	       strspn(recorded + length, "0") == PERF_BUILD_ID_DIGITS - length;
}
