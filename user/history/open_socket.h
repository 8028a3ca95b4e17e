/*
 * The daemon's side of open_interval.h. It runs in the daemon's loop, and never waits for a client
 * or reads from one.
 */
#pragma once

#include "history/store.h"

struct open_socket_settings {
	const char *directory;
	struct store *store; /* that writes there */
	int epoll_fd;	     /* is woken when there is work */
	/* The open interval so far, as the bytes of a file. */
	byte_vec (*encode)(void *context);
	void *context;
};

struct open_socket;

/* Says so if the socket cannot be made. One that is missing is made after the store's next write.
 */
struct open_socket *open_socket_new(const struct open_socket_settings *settings);

/* Does what is due. Returns when to call it again at the latest. */
uint64_t open_socket_run(struct open_socket *socket);

/* Takes it out of the directory. The store may be closed by then. It may wait for the disk. */
void open_socket_remove(struct open_socket *socket);

void open_socket_free(struct open_socket *socket);
