/* The page that browses a history, and the routes behind it, each of which runs `agent query`. */
#pragma once

#include "history/store.h"
#include "server/server.h"
#include "server/token.h"

struct page_settings {
	const char *token_path; /* NULL to make a token */
	struct token token;	/* what token_load() has made of that */
	uint64_t query_time_ms;
	uint64_t query_memory_bytes;
	struct store *store, *wall_store; /* a daemon's, which outlive the server; or NULL */
};

/*
 * Adds the routes, and logs the link. The server owns what this makes, and `directory` must outlive
 * it.
 */
void history_page_add(struct server *server, const char *directory,
		      const struct page_settings *settings);
