/* Asks the daemon that writes a history for the interval that it has not written yet. */
#pragma once

#include <sys/un.h>

#include "history/scan.h"

/* In the history's directory. Whoever may read the files may connect, and nobody else. */
#define OPEN_SOCKET_NAME ".stackfold-socket"

#define OPEN_REPLY_MAGIC "sf-open1"

/* The daemon reads nothing. It sends this, then the bytes of an interval's file, and hangs up. */
struct open_reply {
	char magic[8];
	uint64_t size;
	uint64_t number;     /* the least that the interval's file can get */
	uint64_t nr_waiting; /* earlier intervals that could not be written yet */
};

/* It goes through /proc, as a socket's address is much shorter than a path can be. */
struct sockaddr_un open_socket_address(int directory_fd);

/*
 * Call it before the scan, which then uses the interval's file if that has appeared meanwhile.
 * False if no daemon can be reached, or if the history's files reach until_ms; it warns if a daemon
 * is there and fails to answer. The caller closes ret->fd.
 */
bool open_interval_fetch(const char *directory, uint64_t until_ms, struct open_interval *ret);
