/*
 * The worker that talks to a debuginfod server, and checks what that sends. It runs as `nobody` if
 * it was root, has no capabilities, and can write only to the files that its fetcher gives it.
 */
#pragma once

#include "workers/debug_sources.h"

/* Serves the requests of fetch_messages.h on WORKER_SOCKET_FD, until that closes. */
int downloader_main(struct fetch_settings *settings);
