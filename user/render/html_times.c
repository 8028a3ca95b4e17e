#include "render/html_times.h"

#include <inttypes.h>

#include "profile/noise.h"
#include "profile/time_part.h"
#include "render/web.h"

#define MAX_SLOTS 100000 /* the page holds arrays that long */

/* How many slots make one of the page's. */
static uint64_t slots_to_join(uint64_t span_ns, uint64_t step_ns)
{
	uint64_t nr_joined = 1;

	while (span_ns / step_ns / nr_joined >= MAX_SLOTS)
		nr_joined *= 10;
	return nr_joined;
}

static void write_run(struct time_run run, uint64_t nr_joined, struct output *output)
{
	char text[64];
	uint64_t last = 0;

	output_write(output, text, snprintf(text, sizeof(text), "%zu", run.count));
	vec_for_each(count, &run) {
		uint64_t slot = count->slot / nr_joined;

		output_write(output, text,
			     snprintf(text, sizeof(text), ",%" PRIu64 ",%" PRIu64, slot - last,
				      count->samples));
		last = slot;
	}
}

void html_times_write(const struct recording *recording, const struct flame_tree *tree,
		      struct output *output)
{
	struct times *times = recording->profile->times;
	uint64_t span_ns, nr_joined;
	bool is_first = true;

	if (!times || !recording->profile->samples)
		return;
	span_ns = recording_time_span_ns(recording);
	if (span_ns < times->step_ns + times->step_ns / 2) /* the page would have one slot */
		return;
	nr_joined = slots_to_join(span_ns, times->step_ns);
	output_print(
		output,
		"<script id=\"times\" type=\"application/json\">{\"stepMs\":%.0f,\"spanMs\":%.6f,"
		"\"isWall\":%s,\n\"noise\":{\"threshold\":%.6g,\"burst\":%.6g,\"burstPart\":%g,"
		"\"drift\":%g},\n\"runs\":[",
		(double)(times->step_ns * nr_joined) / NS_PER_MS, (double)span_ns / NS_PER_MS,
		sample_type_is_wall(&recording->accounting.type) ? "true" : "false",
		noise_threshold(2 * tree->frames.count), /* each by self and by total */
		noise_longest_burst(recording), NOISE_BURST_MAX_PART, NOISE_DRIFT);
	for (const struct flame_box *box = tree->boxes.items; box;
	     box = flame_tree_next(tree, box)) {
		struct time_run run = times_of(times, box->node);

		if (!run.count)
			continue;
		output_write(output, ",", !is_first);
		write_run(run, nr_joined, output);
		is_first = false;
	}
	output_print(output, "]}</script>\n");
}
