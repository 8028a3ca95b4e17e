#include "cli/options/wall.h"

#include <errno.h>

#include "base/log.h"
#include "profile/reshape.h"
#include "profile/thread_state.h"

#define OPTIONS ((struct wall_options *)context)

PLAIN_OPTION(want_wall, OPTIONS->wants_wall = true)
PLAIN_OPTION(want_off_cpu, OPTIONS->wants_off_cpu = true)
PLAIN_OPTION(drop_idle, OPTIONS->drops_idle = true)

static const struct option_spec specs[] = {
	{ "wall", 0, false, want_wall },
	{ "off-cpu", 0, false, want_off_cpu },
	{ "no-idle", 0, false, drop_idle },
};

struct option_table wall_options_table(struct wall_options *options)
{
	return OPTION_TABLE(specs, options);
}

int wall_options_check(const struct wall_options *options)
{
	if (options->wants_wall && options->wants_off_cpu)
		return log_failure(
			-EINVAL,
			"--wall shows all the time, and --off-cpu only the waiting; give one of them");
	if (options->drops_idle && !wall_options_are_given(options))
		return log_failure(
			-EINVAL,
			"a profile of CPU time has no idle threads; add --wall, or leave out --no-idle");
	return 0;
}

void wall_options_filter(const struct wall_options *options, struct recording *recording)
{
	const struct profile *profile = recording->profile;
	scoped(free_p) uint8_t *marks = NULL;

	if ((!options->wants_off_cpu && !options->drops_idle) || !profile->frames.count)
		return;
	marks = mem_zalloc(profile->frames.count);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		const char *name = profile_frame_name(profile, frame);

		if (!options->wants_off_cpu || thread_state_of_frame(name) != THREAD_RUNNING)
			marks[frame] = MARK_FOCUS;
		if (options->drops_idle && strcmp(name, FRAME_NEVER_RAN) == 0)
			marks[frame] = MARK_IGNORE;
	}
	recording_filter(recording, marks);
	if (options->wants_off_cpu)
		strcpy(recording->accounting.type.name, EVENT_OFF_CPU);
}

int wall_options_check_event(const struct event *event, const char *option)
{
	if (event_is_clock(event) && !event->exclude_user && !event->exclude_kernel)
		return 0;
	return log_failure(-EINVAL, "%s measures all of a thread's time, not %s; leave out -e",
			   option, event->name);
}

int wall_options_apply(const struct wall_options *options, struct sampler_settings *settings)
{
	int err = wall_options_check(options);

	if (err || !wall_options_are_given(options))
		return err;
	settings->wall = (struct wall_settings){ options->wants_wall ? WALL_ALL : WALL_OFF_CPU,
						 settings->period, options->drops_idle };
	return wall_options_check_event(&settings->event,
					options->wants_wall ? "--wall" : "--off-cpu");
}
