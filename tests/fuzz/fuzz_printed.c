/* Bytes as the text of perf script and of the tracers, whatever they would be taken for. */
#include "base/blob.h"
#include "base/io.h"
#include "format/printed/perf_script.h"
#include "format/printed/tracer_stacks.h"
#include "fuzz.h"
#include "profile/times.h"

typedef int text_reader(struct input *, const struct reader_options *, struct recording *);

static void check_recording(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	uint64_t sum = 0, timed = 0;

	require(!profile_node_at(profile, PROFILE_ROOT)->samples);
	vec_for_each(node, &profile->nodes) {
		sum += node->samples;
		require(!node->samples ||
			profile_frame_kind(profile, node->key.frame) != FRAME_GROUP);
	}
	require(sum == profile->samples && sum <= PROFILE_MAX_SAMPLES);
	if (!profile->times)
		return;
	vec_for_each(count, &profile->times->counts)
		timed += count->samples;
	require(timed == sum);
}

static void read_with(text_reader *read, const uint8_t *data, size_t size)
{
	group_vec groups = { (enum group[]){ GROUP_PID, GROUP_THREAD }, 2 };
	struct reader_options options = { size & 1, size & 2, size % 16 == 4 ? "samples" : NULL,
					  .keeps.times = true,
					  .groups = size & 8 ? &groups : NULL };
	scoped(recording_free) struct recording recording = { profile_new(READER_MAX_NODES) };
	scoped(input_free) struct input input = { 0 };
	int fd = blob_open();

	require(fd >= 0 && io_write(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	if (input_open(&input, fd, "input") == 0 && read(&input, &options, &recording) == 0)
		check_recording(&recording);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_with(perf_script_read, data, size);
	read_with(tracer_read_bpftrace, data, size);
	read_with(tracer_read_indented, data, size);
	return 0;
}
