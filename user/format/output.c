#include "format/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/io.h"
#include "base/text.h"

#define BUFFER_BYTES 65536
#define MAX_LINKS 40
#define MAX_NAME_TRIES 1000

struct output {
	char *path; /* NULL when fd is written directly */
	char *temporary_path;
	int fd;
	int error;
	unsigned int flags;
	output_sink *sink;
	void *sink_context;
	gzFile compressor;
	char_vec buffer;
};

/* A symbolic link is kept, and the file that it leads to is replaced or made. */
static char *follow_links(const char *start)
{
	char *path = mem_strdup(start), link[PATH_MAX];
	ssize_t length;

	for (int i = 0; i < MAX_LINKS && (length = readlink(path, link, sizeof(link))) > 0; i++) {
		int kept = link[0] == '/' ? 0 : (int)(text_base_name(path) - path);
		char *next = mem_format("%.*s%.*s", kept, path, (int)length, link);

		free(path);
		path = next;
	}
	return path;
}

static int create_temporary(struct output *output)
{
	int directory_length = (int)(text_base_name(output->path) - output->path);
	char *path =
		mem_format("%.*s.agent-%016" PRIx64, directory_length, output->path, hash_random());
	struct stat old;

	output->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			  output->flags & OUTPUT_PRIVATE ? 0600 : 0666);
	if (output->fd < 0) {
		free(path);
		return -errno;
	}
	output->temporary_path = path;
	/* A file that is replaced keeps its owner and mode, or else its mode is the usual one. */
	if (!(output->flags & OUTPUT_NEW) && lstat(output->path, &old) == 0 &&
	    S_ISREG(old.st_mode) && fchown(output->fd, old.st_uid, old.st_gid) == 0)
		fchmod(output->fd, old.st_mode & 0777);
	return 0;
}

static void remove_temporary(struct output *output)
{
	close_p(&output->fd);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(take(output->temporary_path));
}

static bool is_standard_stream(const struct stat *status, int fd)
{
	struct stat stream;

	return fstat(fd, &stream) == 0 && stream.st_dev == status->st_dev &&
	       stream.st_ino == status->st_ino;
}

static int open_path(struct output *output, const char *path)
{
	struct stat status;
	bool follows = !(output->flags & (OUTPUT_NEW | OUTPUT_NO_FOLLOW));
	bool exists = follows && stat(path, &status) == 0;
	int err;

	if (follows && !exists && (errno != ENOENT || !*path))
		return -errno;
	if (text_ends_with(path, "/"))
		return -EISDIR;
	/* /dev/stdout may lead to a regular file, which its other writers must not lose. */
	for (int fd = STDOUT_FILENO; exists && fd <= STDERR_FILENO; fd++)
		if (is_standard_stream(&status, fd))
			return (output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0 ? -errno : 0;
	if (exists && !S_ISREG(status.st_mode))
		return (output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY)) < 0 ? -errno : 0;
	if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
		return -errno;

	/* Only a trial: a capture that is killed leaves nothing behind. */
	output->path = follows ? follow_links(path) : mem_strdup(path);
	err = create_temporary(output);
	remove_temporary(output);
	return err;
}

int output_open(const char *path, unsigned int flags, struct output **ret)
{
	scoped(output_free_p) struct output *output = mem_zalloc(sizeof(*output));
	int err = 0;

	output->fd = -1;
	output->flags = flags;
	if (strcmp(path, "-") != 0)
		err = open_path(output, path);
	else if ((output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) < 0)
		err = -errno;
	if (!err)
		*ret = take(output);
	return err;
}

struct output *output_to_sink(output_sink *sink, void *context)
{
	struct output *output = mem_zalloc(sizeof(*output));

	*output = (struct output){ .fd = -1, .sink = sink, .sink_context = context };
	return output;
}

const char *output_path(const struct output *output)
{
	return output->path;
}

static bool stat_directory(const char *path, struct stat *status)
{
	scoped(free_p) char *directory =
		mem_format("%.*s.", (int)(text_base_name(path) - path), path);

	return stat(directory, status) == 0;
}

bool output_is_same_file(const struct output *a, const struct output *b)
{
	struct stat a_directory, b_directory;

	return a->path && b->path &&
	       strcmp(text_base_name(a->path), text_base_name(b->path)) == 0 &&
	       stat_directory(a->path, &a_directory) && stat_directory(b->path, &b_directory) &&
	       a_directory.st_dev == b_directory.st_dev && a_directory.st_ino == b_directory.st_ino;
}

static int flush(struct output *output)
{
	size_t size = output->buffer.count;
	int err = output->fd < 0 && !output->sink ? create_temporary(output) : 0;

	output->buffer.count = 0;
	if (output->sink)
		return output->sink(output->sink_context, output->buffer.items, size);
	if (err || !(output->flags & OUTPUT_GZIP))
		return err ?: io_write(output->fd, output->buffer.items, size);
	if (!output->compressor)
		output->compressor = gzdopen(fcntl(output->fd, F_DUPFD_CLOEXEC, 3), "wb");
	if (!output->compressor ||
	    (size && !gzwrite(output->compressor, output->buffer.items, size)))
		return -errno ?: -EIO;
	return 0;
}

void output_write(struct output *output, const void *data, size_t size)
{
	if (output->error)
		return;
	vec_append(&output->buffer, data, size);
	if (output->buffer.count >= BUFFER_BYTES)
		output->error = flush(output);
}

void output_text(struct output *output, const char *text)
{
	output_write(output, text, strlen(text));
}

void output_print(struct output *output, const char *format, ...)
{
	scoped(free_p) char *text = NULL;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		mem_exhausted();
	output_write(output, text, length);
}

static int link_under_free_name(struct output *output)
{
	scoped(free_p) char *wanted = mem_strdup(output->path);
	const char *ending = strchrnul(text_base_name(wanted), '.');

	/* Some file systems have no hard links, and others no RENAME_NOREPLACE. */
	for (int i = 2; renameat2(AT_FDCWD, output->temporary_path, AT_FDCWD, output->path,
				  RENAME_NOREPLACE) &&
			(errno != EINVAL || link(output->temporary_path, output->path));
	     i++) {
		if (errno != EEXIST || i > MAX_NAME_TRIES)
			return -errno;
		free(output->path);
		output->path = mem_format("%.*s-%d%s", (int)(ending - wanted), wanted, i, ending);
	}
	return 0;
}

/* A file that is mounted by itself, as into a container, cannot be replaced. */
static int copy_into_place(struct output *output)
{
	scoped(close_p) int fd = open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW);
	off_t offset = 0;
	ssize_t copied = -1;

	while (fd >= 0 && (copied = sendfile(fd, output->fd, &offset, 1 << 30)) > 0)
		;
	return copied ? -errno : 0;
}

int output_commit(struct output *output)
{
	int err = output->error ?: flush(output);

	if (!err && output->compressor && gzclose(take(output->compressor)) != Z_OK)
		err = -errno ?: -EIO;
	if (err || !output->path)
		return err;
	if (fsync(output->fd) && errno != EINVAL)
		return -errno;
	if (output->flags & OUTPUT_NEW)
		err = link_under_free_name(output);
	else if (rename(output->temporary_path, output->path))
		err = errno == EBUSY ? copy_into_place(output) : -errno;
	remove_temporary(output);
	return err;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	if (output->compressor)
		gzclose(output->compressor);
	remove_temporary(output);
	vec_free(&output->buffer);
	free(output->path);
	free(output);
}

int output_append(void *bytes, const void *data, size_t size)
{
	vec_append((byte_vec *)bytes, data, size);
	return 0;
}
