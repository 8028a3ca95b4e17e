#include "workers/fetch_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "workers/sandbox.h"

/* A file in the cache that holds a number of seconds. The defaults are elfutils'. */
struct setting {
	const char *file;
	long default_s;
};

static const struct setting miss_life = { "cache_miss_s", 600 };
static const struct setting unused_life = { "max_unused_age_s", 604800 };
/* This file's mtime is that of the last cleaning. */
static const struct setting cleaning = { "cache_clean_interval_s", 86400 };

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

char *fetch_cache_path(void)
{
	const char *home = variable("HOME") ?: "", *own = variable("DEBUGINFOD_CACHE_PATH");
	const char *caches = variable("XDG_CACHE_HOME");
	scoped(free_p) char *old = mem_format("%s/.debuginfod_client_cache", home);

	if (own)
		return mem_strdup(own);
	if (access(old, F_OK) == 0)
		return take(old);
	return caches ? mem_format("%s/debuginfod_client", caches)
		      : mem_format("%s/.cache/debuginfod_client", home);
}

static int descend(int *fd, const char *name, int flags)
{
	int below = openat(*fd, name, flags | O_CLOEXEC);

	if (below < 0)
		return -errno;
	close(*fd);
	*fd = below;
	return 0;
}

/*
 * Goes down by one name, and notes its owner. False if it does not exist, or is a link that a user
 * could point at a directory of root's. That user is then the owner.
 */
static bool descend_safely(int *fd, const char *name, struct stat *owner)
{
	struct stat link;

	if (descend(fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) {
		if (owner->st_uid || fstatat(*fd, name, &link, AT_SYMLINK_NOFOLLOW))
			return false;
		*owner = link;
		if (link.st_uid || descend(fd, name, O_PATH))
			return false;
	}
	return fstat(*fd, owner) == 0;
}

/* It goes by descriptors, as a user could replace a part of the path after it has been checked. */
int fetch_cache_enter(const char *path)
{
	scoped(close_p) int fd = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	scoped(free_p) char *names = mem_strdup(path);
	char *rest = NULL, *name = strtok_r(names, "/", &rest);
	struct stat owner = { 0 };
	int err;

	fstat(fd, &owner);
	while (name && descend_safely(&fd, name, &owner))
		name = strtok_r(NULL, "/", &rest);
	err = owner.st_uid ? sandbox_become(owner.st_uid, owner.st_gid) : 0;
	sandbox_drop_rights();
	for (; name && !err; name = strtok_r(NULL, "/", &rest))
		err = mkdirat(fd, name, S_IRWXU) && errno != EEXIST ? -errno
								    : descend(&fd, name, O_PATH);
	return err ?: descend(&fd, ".", O_RDONLY | O_DIRECTORY) ?: take_fd(&fd);
}

static bool is_older_than(struct timespec time, int cache_fd, struct setting setting)
{
	scoped(vec_free) char_vec text = { 0 };
	long seconds = setting.default_s;

	if (io_read_text(cache_fd, setting.file, 64, &text) == 0 &&
	    strpbrk(text.items, "0123456789"))
		seconds = strtol(text.items, NULL, 10);
	return (long)(clock_wall_ns() / NS_PER_S) - time.tv_sec >= seconds;
}

static char *path_of(const struct wanted_file *wanted)
{
	return mem_format("%s/%s", wanted->build_id, wanted_file_name(wanted));
}

int fetch_cache_find(int cache_fd, const struct wanted_file *wanted)
{
	scoped(free_p) char *path = path_of(wanted);
	struct stat status;
	int fd;

	if (fstatat(cache_fd, path, &status, 0) || !S_ISREG(status.st_mode))
		return -ENOENT;
	if (!status.st_size && !is_older_than(status.st_mtim, cache_fd, miss_life))
		return -ENODATA;
	if (!status.st_size) {
		unlinkat(cache_fd, path, 0);
		return -ENOENT;
	}
	fd = openat(cache_fd, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void fetch_cache_note_miss(int cache_fd, const struct wanted_file *wanted)
{
	scoped(free_p) char *path = path_of(wanted);

	mknodat(cache_fd, path, S_IFREG | DEFFILEMODE, 0);
}

/* A fetcher can be killed at any time, so a draft has a name only where it must, as on NFS. */
int fetch_draft_open(struct fetch_draft *draft, int cache_fd, const struct wanted_file *wanted)
{
	*draft = (struct fetch_draft){ cache_fd, -1 };
	if (mkdirat(cache_fd, wanted->build_id, S_IRWXU) && errno != EEXIST)
		return -errno;
	draft->fd = openat(cache_fd, wanted->build_id, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR);
	if (draft->fd >= 0)
		return 0;
	draft->path =
		mem_format("%s/%s.%08x", wanted->build_id, wanted_file_name(wanted), arc4random());
	draft->fd = openat(cache_fd, draft->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR);
	return draft->fd < 0 ? -errno : 0;
}

int fetch_draft_keep(struct fetch_draft *draft, const struct wanted_file *wanted)
{
	scoped(free_p) char *path = path_of(wanted);
	scoped(free_p) char *link = mem_format("/proc/self/fd/%d", draft->fd);

	if (draft->path)
		return renameat(draft->cache_fd, draft->path, draft->cache_fd, path) ? -errno : 0;
	unlinkat(draft->cache_fd, path, 0);
	/* If one is there again, another client has fetched it meanwhile. */
	if (linkat(AT_FDCWD, link, draft->cache_fd, path, AT_SYMLINK_FOLLOW) && errno != EEXIST)
		return -errno;
	return 0;
}

void fetch_draft_free(struct fetch_draft *draft)
{
	if (draft->path)
		unlinkat(draft->cache_fd, draft->path, 0);
	free(take(draft->path));
	close_p(&draft->fd);
}

static DIR *open_directory(int parent_fd, const char *name)
{
	return fdopendir(openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/* Only the kinds of file that a fetcher writes. Other clients clean away their own. */
static void clean_entry(int cache_fd, const char *build_id)
{
	scoped(closedir_p) DIR *directory = open_directory(cache_fd, build_id);
	struct stat status;

	for (struct dirent *file; directory && (file = readdir(directory));)
		if ((text_after(file->d_name, "debuginfo") ||
		     text_after(file->d_name, "executable")) &&
		    fstatat(dirfd(directory), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    is_older_than(status.st_atim, cache_fd, unused_life) &&
		    is_older_than(status.st_mtim, cache_fd, unused_life))
			unlinkat(dirfd(directory), file->d_name, 0);
	/* A new one may be empty only because its file has no name yet. */
	if (directory && fstat(dirfd(directory), &status) == 0 &&
	    is_older_than(status.st_mtim, cache_fd, unused_life))
		unlinkat(cache_fd, build_id, AT_REMOVEDIR);
}

void fetch_cache_clean(int cache_fd)
{
	scoped(close_p) int new_fd = openat(cache_fd, cleaning.file,
					    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
	scoped(closedir_p) DIR *directory = NULL;
	struct stat status;

	if (new_fd >= 0)
		dprintf(new_fd, "%ld", cleaning.default_s);
	if (fstatat(cache_fd, cleaning.file, &status, 0) ||
	    !is_older_than(status.st_mtim, cache_fd, cleaning) ||
	    utimensat(cache_fd, cleaning.file, NULL, AT_SYMLINK_NOFOLLOW))
		return;
	directory = open_directory(cache_fd, ".");
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (!entry->d_name[strspn(entry->d_name, "0123456789abcdef")])
			clean_entry(cache_fd, entry->d_name);
}
