/*
 * The worker that fills the debuginfod cache. It has no capabilities, and reads nothing that a
 * server has sent: its downloader does.
 */
#pragma once

#define FETCHER_ROLE "fetcher"

/* Serves the requests of fetch_messages.h. It is given a blob of its struct fetch_settings. */
int fetcher_main(void);
