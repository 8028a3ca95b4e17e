#include "history/open_interval.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"

#define PATIENCE_S 10 /* the daemon may wait 5 s for the files of a new program */
#define MAX_REPLY_BYTES (1ULL << 31)

struct sockaddr_un open_socket_address(int directory_fd)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OPEN_SOCKET_NAME,
		 directory_fd);
	return address;
}

/*
 * Whether the files cover the range. The daemon is then not asked, as an answer costs it as much as
 * writing an interval.
 */
static bool files_reach(int directory_fd, uint64_t until_ms)
{
	scoped(vec_free) stamp_vec stamps = { 0 };

	return until_ms != UNTIL_THE_END && catalog_list(directory_fd, &stamps) == 0 &&
	       stamps.count && stamp_end_ms(vec_last(&stamps)) >= until_ms;
}

/* Returns a descriptor or a negative errno. */
static int connect_to_daemon(int directory_fd)
{
	scoped(close_p) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = open_socket_address(directory_fd);
	struct timeval patience = { PATIENCE_S };

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;
	return take_fd(&fd);
}

static int receive(int fd, void *to, size_t size)
{
	for (size_t at = 0; at < size;) {
		ssize_t got = recv(fd, (char *)to + at, size - at, 0);

		if (!got || (got < 0 && errno != EINTR))
			return got ? -errno : -ECONNRESET;
		at += MAX(got, 0);
	}
	return 0;
}

static int receive_file(int socket_fd, uint64_t size, int file_fd)
{
	char piece[65536];
	int err = 0;

	for (uint64_t left = size; left && !err; left -= MIN(left, sizeof(piece)))
		err = receive(socket_fd, piece, MIN(left, sizeof(piece)))
			      ?: io_write(file_fd, piece, MIN(left, sizeof(piece)));
	return err;
}

static int receive_interval(int socket_fd, struct open_reply *reply, struct open_interval *ret)
{
	scoped(close_p) int fd = memfd_create("open-interval", MFD_CLOEXEC);
	scoped(interval_free) struct interval interval = { 0 };
	int err = fd < 0 ? -errno : receive(socket_fd, reply, sizeof(*reply));

	if (err)
		return err;
	if (memcmp(reply->magic, OPEN_REPLY_MAGIC, sizeof(reply->magic)) != 0 ||
	    reply->size >= MAX_REPLY_BYTES)
		return -EPROTO;
	err = receive_file(socket_fd, reply->size, fd) ?: interval_read_index(&interval, fd);
	if (err)
		return err;
	*ret = (struct open_interval){ interval.stamp, take_fd(&fd) };
	ret->stamp.number = reply->number;
	ret->stamp.is_wall = sample_type_is_wall(&interval.accounting.type);
	return 0;
}

static bool has_socket(int directory_fd)
{
	return faccessat(directory_fd, OPEN_SOCKET_NAME, F_OK, AT_EACCESS) == 0;
}

static void explain_failure(int directory_fd, int err)
{
	/* A daemon that ends writes its last interval and removes the socket before it hangs up. */
	if (!has_socket(directory_fd))
		return;
	/* A killed daemon's socket refuses, and so does a copy. Without /proc none can be found. */
	if (err == -ECONNREFUSED || err == -ENOENT)
		return;
	if (err == -EACCES) /* no warning, as there may be no daemon behind it */
		log_line("For the open interval, join the group that owns the history");
	else
		log_warning(
			"leaving out the open interval: %s; see the daemon's log, or give --no-open-interval",
			err == -EAGAIN	     ? "the daemon does not answer"
			: err == -ECONNRESET ? "the daemon broke off its answer"
					     : strerror(-err));
}

bool open_interval_fetch(const char *directory, uint64_t until_ms, struct open_interval *ret)
{
	scoped(close_p) int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(close_p) int fd = -1;
	struct open_reply reply = { 0 };
	int err;

	if (directory_fd < 0 || !has_socket(directory_fd) || files_reach(directory_fd, until_ms))
		return false;
	fd = connect_to_daemon(directory_fd);
	err = fd < 0 ? fd : receive_interval(fd, &reply, ret);
	if (err)
		explain_failure(directory_fd, err);
	if (!err && reply.nr_waiting)
		log_warning("leaving out %" PRIu64
			    " interval%s that the daemon could not write yet; see its log",
			    reply.nr_waiting, reply.nr_waiting == 1 ? "" : "s");
	return !err;
}
