/* The options that `agent serve` and `agent daemon` share. */
#pragma once

#include "cli/options/arguments.h"
#include "server/history_page.h"

#define SERVE_HELP                                                                            \
	"      --token-file FILE   the page's token (default: made, and printed as a link)\n" \
	"      --query-timeout D   for each of the page's queries (default 3m)\n"             \
	"      --query-memory SIZE likewise (default 1G)\n"

struct serve_options {
	struct listen_address listen;
	struct page_settings page;
};

/* Sets the defaults. */
struct option_table serve_options_table(struct serve_options *options);
