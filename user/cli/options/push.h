/* The options of `agent daemon` that are about pushing. */
#pragma once

#include "cli/options/arguments.h"
#include "push/pushers.h"

#define PUSH_HELP                                                                          \
	"      --push URL          send each interval to this Pyroscope server\n"          \
	"      --otlp URL          or to this OpenTelemetry receiver; both may be given\n" \
	"      --otlp-headers-file FILE   lines of `Name: value` for it, such as a key\n"  \
	"      --label K=V         add a label to what is pushed; may be repeated\n"       \
	"      --ca-file FILE      trust these certificates, and not the system's\n"       \
	"      --push-token-file FILE     a bearer token for the server\n"                 \
	"      --push-user NAME           or a user, for basic authentication,\n"          \
	"      --push-password-file FILE  with this password\n"                            \
	"      --push-tenant ID    sent as X-Scope-OrgID\n"                                \
	"      --push-timeout D    for each request (default 30s)\n"                       \
	"      --push-max-age D    skip what has waited longer than this (default 1h)\n"

/* Sets the defaults. */
struct option_table push_options_table(struct push_plan *plan);

/* Checks the options against each other. Logs a mistake in one line. */
int push_options_finish(const struct push_plan *plan, uint64_t interval_ms);
