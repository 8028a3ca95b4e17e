/* Why a request failed, where a later one may work. */
#pragma once

#include <errno.h>
#include <stdio.h>

enum failure_kind {
	FAILURE_DNS,
	FAILURE_CONNECTION,
	FAILURE_PROXY,
	FAILURE_TLS,
	FAILURE_TIMEOUT,
	FAILURE_BAD_REPLY,
	FAILURE_CREDENTIALS,
	FAILURE_THROTTLED,
	FAILURE_SERVER,
	FAILURE_HISTORY,
	NR_FAILURE_KINDS
};

struct failure {
	enum failure_kind kind;
	char text[768]; /* the cause, and the remedy if there is one */
};

/* Fills it in, and has the value -EIO. */
#define failure_set(failure, new_kind, ...)                                      \
	({                                                                       \
		(failure)->kind = (new_kind);                                    \
		snprintf((failure)->text, sizeof((failure)->text), __VA_ARGS__); \
		-EIO;                                                            \
	})
