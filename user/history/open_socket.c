/*
 * A query must find each sample once, though an interval may close at any time. So it is answered
 * only when every earlier interval is on the disk, and lists the directory only afterwards. If the
 * interval that it was sent has a file by then, it takes the file.
 *
 * Clients wait in the kernel's queue, and all that are there share one answer.
 */
#include "history/open_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "history/open_interval.h"

#define MAX_CLIENTS 16
#define SOCKET_MODE 0660	    /* connecting takes the right to write */
#define MAX_STALL_NS (2 * NS_PER_S) /* in which no client takes any more of the answer */
#define MAX_STORE_WAIT_NS (2 * NS_PER_S)
#define STORE_POLL_NS (5 * NS_PER_MS)
/* After an answer it rests so many times that answer's CPU time, so clients cannot hog it. */
#define REST_FACTOR 4
#define MIN_REST_NS (20 * NS_PER_MS)

struct client {
	int fd;
	size_t nr_sent;
};

struct open_socket {
	struct open_socket_settings settings;
	int fd;
	int name_fd; /* O_PATH, so that no other file can get the number of its inode */
	VEC(struct client) clients;
	byte_vec reply;	      /* empty until the clients' is made */
	uint64_t deadline_ns; /* of the wait for the store, and then of that for the clients */
	uint64_t rested_ns;   /* when the next answer may be made */
	uint64_t nr_written;  /* by the store, when the socket was last looked for */
	bool has_complained;
};

/* Each change wakes the loop once, so the loop need not know what it is. */
static int watch(const struct open_socket *self, int fd, uint32_t events)
{
	return epoll_ctl(self->settings.epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ events | EPOLLET });
}

/*
 * As for a file, the directory's group may use it, or else no group. Whoever owns the directory
 * could have put something else under the name, so the change goes through a descriptor.
 */
static int set_rights(int directory_fd, int name_fd)
{
	scoped(free_p) char *path = mem_format("/proc/self/fd/%d", name_fd);
	struct stat directory, name;
	bool has_group;

	if (fstat(directory_fd, &directory) || fstat(name_fd, &name))
		return -errno;
	if (!S_ISSOCK(name.st_mode) || name.st_nlink != 1)
		return -EEXIST;
	has_group = fchownat(name_fd, "", -1, directory.st_gid, AT_EMPTY_PATH) == 0;
	return chmod(path, has_group ? SOCKET_MODE : SOCKET_MODE & S_IRWXU) ? -errno : 0;
}

/* Nobody can connect until it listens, and by then it has its rights. */
static int listen_in(struct open_socket *self, int directory_fd)
{
	scoped(close_p) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = open_socket_address(directory_fd);
	scoped(close_p) int name_fd = -1;
	int err;

	unlinkat(directory_fd, OPEN_SOCKET_NAME, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;
	name_fd = openat(directory_fd, OPEN_SOCKET_NAME, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	err = name_fd < 0 ? -errno : set_rights(directory_fd, name_fd);
	if (err || listen(fd, 4 * MAX_CLIENTS) || watch(self, fd, EPOLLIN))
		return err ?: -errno;
	close_p(&self->fd);
	close_p(&self->name_fd);
	self->fd = take_fd(&fd);
	self->name_fd = take_fd(&name_fd);
	return 0;
}

static void make_socket(struct open_socket *self)
{
	const char *path = self->settings.directory;
	scoped(close_p) int directory_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int err = directory_fd < 0 ? -errno : listen_in(self, directory_fd);

	/* The store makes a directory again that is missing. */
	if (err && err != -ENOENT && !self->has_complained)
		log_line(
			"Queries will lack the open interval while no socket can be made in %s: %s",
			path, strerror(-err));
	self->has_complained = err != 0;
}

/* From what the kernel has cached, since the loop must not wait for a disk. */
static bool is_in_place(const struct open_socket *self, const char *path)
{
	int flags = AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW;
	struct statx held, named;

	return statx(self->name_fd, "", flags | AT_EMPTY_PATH, STATX_INO, &held) == 0 &&
	       statx(AT_FDCWD, path, flags, STATX_INO, &named) == 0 &&
	       held.stx_ino == named.stx_ino && held.stx_dev_major == named.stx_dev_major &&
	       held.stx_dev_minor == named.stx_dev_minor;
}

static char *path_of(const struct open_socket *self)
{
	return mem_format("%s/" OPEN_SOCKET_NAME, self->settings.directory);
}

struct open_socket *open_socket_new(const struct open_socket_settings *settings)
{
	struct open_socket *self = mem_zalloc(sizeof(*self));

	*self = (struct open_socket){ *settings, .fd = -1, .name_fd = -1 };
	make_socket(self);
	return self;
}

/* A snapshot by `cp -al` has one, through which its queries would get the live interval. */
static bool has_other_name(const struct open_socket *self)
{
	struct stat status;

	return fstat(self->name_fd, &status) == 0 && status.st_nlink > 1;
}

/*
 * Call it only just after the store has written. The disk answers then, and the directory at the
 * path is known to be this daemon's.
 */
static void mend(struct open_socket *self)
{
	scoped(free_p) char *path = path_of(self);

	if (!is_in_place(self, path) || has_other_name(self))
		make_socket(self);
}

static void hang_up(struct open_socket *self)
{
	vec_for_each(client, &self->clients)
		close(client->fd);
	self->clients.count = 0;
	vec_free(&self->reply);
}

/* accept4() makes a socket before it looks, which is dear for each turn of the daemon's loop. */
static bool has_caller(const struct open_socket *self)
{
	return poll(&(struct pollfd){ self->fd, POLLIN, 0 }, 1, 0) > 0;
}

static void accept_clients(struct open_socket *self)
{
	while (self->clients.count < MAX_CLIENTS && has_caller(self)) {
		int fd = accept4(self->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			return;
		if (!self->clients.count)
			self->deadline_ns = clock_now_ns() + MAX_STORE_WAIT_NS;
		vec_push(&self->clients, { fd });
	}
}

static void make_reply(struct open_socket *self, const struct store_status *status)
{
	uint64_t cpu_ns = clock_thread_cpu_ns();
	scoped(vec_free) byte_vec file = self->settings.encode(self->settings.context);
	struct open_reply head = { .size = file.count,
				   .number = status->last_number + 1,
				   .nr_waiting = status->nr_waiting };

	memcpy(head.magic, OPEN_REPLY_MAGIC, sizeof(head.magic));
	vec_append(&self->reply, &head, sizeof(head));
	vec_append(&self->reply, file.items, file.count);
	vec_for_each(client, &self->clients)
		watch(self, client->fd, EPOLLOUT);
	cpu_ns = clock_thread_cpu_ns() - cpu_ns;
	self->deadline_ns = clock_now_ns() + MAX_STALL_NS;
	self->rested_ns = clock_now_ns() + MAX(REST_FACTOR * cpu_ns, MIN_REST_NS);
}

/* Returns whether the client needs no more, as it has all or is gone. */
static bool send_more(struct open_socket *self, struct client *client)
{
	while (client->nr_sent < self->reply.count) {
		ssize_t size = send(client->fd, self->reply.items + client->nr_sent,
				    self->reply.count - client->nr_sent, MSG_NOSIGNAL);

		if (size < 0)
			return errno != EAGAIN;
		client->nr_sent += size;
		/* Counted from here, so that no client pays for time that the loop spent elsewhere.
		 */
		self->deadline_ns = clock_now_ns() + MAX_STALL_NS;
	}
	return true;
}

static void send_reply(struct open_socket *self)
{
	for (size_t i = self->clients.count; i--;) {
		if (!send_more(self, &self->clients.items[i]))
			continue;
		close(self->clients.items[i].fd);
		vec_remove(&self->clients, i);
	}
}

static uint64_t answer(struct open_socket *self)
{
	uint64_t now_ns = clock_now_ns();
	struct store_status status;

	if (self->reply.count) {
		send_reply(self);
		if (self->clients.count && now_ns < self->deadline_ns)
			return self->deadline_ns;
		hang_up(self);
	}
	accept_clients(self);
	if (!self->clients.count || now_ns < self->rested_ns)
		return self->clients.count ? self->rested_ns : NEVER;
	status = store_status(self->settings.store);
	if (status.nr_waiting && !status.error && now_ns < self->deadline_ns)
		return now_ns + STORE_POLL_NS;
	make_reply(self, &status);
	return now_ns;
}

uint64_t open_socket_run(struct open_socket *self)
{
	struct store_status status = store_status(self->settings.store);

	if (status.nr_written != self->nr_written && !status.nr_waiting) {
		self->nr_written = status.nr_written;
		mend(self);
	}
	return answer(self);
}

void open_socket_remove(struct open_socket *self)
{
	scoped(free_p) char *path = path_of(self);

	if (is_in_place(self, path))
		unlink(path);
}

void open_socket_free(struct open_socket *self)
{
	if (!self)
		return;
	hang_up(self);
	vec_free(&self->clients);
	close_p(&self->fd);
	close_p(&self->name_fd);
	free(self);
}
