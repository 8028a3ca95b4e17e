/* --wall, --off-cpu and --no-idle, of a capture or a query. */
#pragma once

#include "backend/settings.h"
#include "cli/options/arguments.h"
#include "profile/recording.h"

struct wall_options {
	bool wants_wall;
	bool wants_off_cpu;
	bool drops_idle;
};

#define WALL_HELP                                                                          \
	"      --wall              every thread, on a CPU or not, and what it waits for\n" \
	"      --off-cpu           the same, without the time on a CPU\n"                  \
	"      --no-idle           with those: leave out threads that never ran\n"

struct option_table wall_options_table(struct wall_options *options);

static inline bool wall_options_are_given(const struct wall_options *options)
{
	return options->wants_wall || options->wants_off_cpu;
}

/* Logs a mistake of usage. */
int wall_options_check(const struct wall_options *options);

/* For a capture, once its rate has been set. Checks them too. */
int wall_options_apply(const struct wall_options *options, struct sampler_settings *settings);

/* For a query: takes out of a whole wall-clock profile what the options leave out. */
void wall_options_filter(const struct wall_options *options, struct recording *recording);

/* Logs it as a mistake of usage if the event is not all the time on a CPU. */
int wall_options_check_event(const struct event *event, const char *option);
