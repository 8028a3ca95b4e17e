/* Getting a file by HTTP, through redirects and proxies. The call blocks, within its limits. */
#pragma once

#include "http/tls.h"
#include "http/url.h"

#define DOWNLOAD_STEP_BYTES (100 << 10)

struct download_limits {
	uint64_t max_bytes;
	uint64_t max_ns;
	uint64_t step_ns; /* for each DOWNLOAD_STEP_BYTES, the first included */
};

struct download {
	const struct url *server;
	const char *path;    /* below the server's own */
	const char *headers; /* whole lines; as with the server's user, no other host gets them */
	struct download_limits limits;
	int fd;		   /* that the body is written to */
	SSL_CTX **trusted; /* made when it is first needed; the caller frees it */
	void (*on_progress)(uint64_t bytes, uint64_t total_bytes); /* the total is 0 if unknown */
};

/*
 * Returns the status of the last reply, whose body has been written if that is 200. Or -EFBIG if it
 * is too large, -EIO with `failure` set, or the error of a write, with -EIO there as -ENOSPC.
 */
int download_run(const struct download *download, struct failure *failure);
