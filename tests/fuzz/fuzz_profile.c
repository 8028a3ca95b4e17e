/* Bytes as folded stacks or pprof. What is read must survive being written and read again. */
#include "base/blob.h"
#include "base/io.h"
#include "format/folded.h"
#include "format/pprof/writer.h"
#include "format/reader.h"
#include "fuzz.h"
#include "profile/compare.h"
#include "profile/merge.h"
#include "profile/regroup.h"
#include "profile/time_part.h"
#include "render/html.h"
#include "render/speedscope.h"
#include "render/text_report.h"

static int read_bytes(const void *data, size_t size, struct recording *ret)
{
	int fd = blob_open();

	require(fd >= 0 && io_write(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	return reader_read_fd(fd, "input", false, &(struct reader_options){ .keeps.times = true },
			      ret);
}

static int keep(void *bytes, const void *data, size_t size)
{
	vec_append((byte_vec *)bytes, data, size);
	return 0;
}

static byte_vec written_by(void (*write)(const struct recording *, struct output *),
			   const struct recording *recording)
{
	byte_vec bytes = { 0 };
	scoped(output_free_p) struct output *output = output_to_sink(keep, &bytes);

	write(recording, output);
	require(output_commit(output) == 0);
	return bytes;
}

static void write_texts(const struct recording *recording, struct output *output)
{
	for (int i = 0; i < 3; i++)
		text_report_write(recording,
				  &(struct text_options){ .tree = i == 1, .callers = i == 2 },
				  output);
}

static void check_profile(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	uint64_t sum = 0;

	vec_for_each(node, &profile->nodes)
		sum += node->samples;
	require(sum == profile->samples && sum <= PROFILE_MAX_SAMPLES);
	require(!profile_node_at(profile, PROFILE_ROOT)->samples);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		require(!strpbrk(frame_text(profile, frame).text, ";\n\r\t\033"));
	for (uint32_t node = 0; profile->times && node < profile->nodes.count; node++) {
		struct time_run run = times_of(profile->times, node);

		sum = 0;
		vec_for_each(count, &run)
			sum += count->samples;
		require(sum == profile_node_at(profile, node)->samples);
	}
}

static void use_times(struct recording *recording, size_t size)
{
	scoped(vec_free) byte_vec page = written_by(html_write, recording),
				  lanes = written_by(speedscope_write, recording);
	struct time_part part = recording_round_part(
		recording, (struct time_part){ size % 4 * TIMES_FINE_STEP_NS, NEVER });

	if (part.from_ns < part.to_ns)
		recording_keep_part(recording, part);
	check_profile(recording);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(recording_free) struct recording first = { 0 }, second = { 0 }, sum = { 0 };
	scoped(vec_free) byte_vec pprof = { 0 }, folded = { 0 }, text = { 0 }, difference = { 0 };
	scoped(merger_free) struct merger merger = { 0 };
	uint64_t nr_samples;

	if (read_bytes(data, size, &first))
		return 0;
	check_profile(&first);
	nr_samples = first.profile->samples;
	folded = written_by(folded_write_recording, &first);
	require(!folded.count == !nr_samples);

	pprof = written_by(pprof_write, &first);
	/* Past this, the second value of a sample is cut to what it can hold. */
	if ((double)nr_samples * (double)first.accounting.type.period >= (double)INT64_MAX)
		return 0;
	require(read_bytes(pprof.items, pprof.count, &second) == 0);
	require(second.profile->samples == nr_samples);

	require(merger_add(&merger, &second, "second") == 0 && merger_finish(&merger, &sum) == 0);
	recording_drop_cgroups(&first);
	recording_drop_cgroups(&sum);
	check_profile(&first);
	require(first.profile->samples == nr_samples);
	recording_show_facet(&sum, size % NR_FACETS);
	check_profile(&sum);
	require(sum.profile->samples == nr_samples);
	if (sum.profile->times)
		use_times(&sum, size);
	recording_compare(&first, &sum, size % 2);
	text = written_by(write_texts, &first);
	difference = written_by(pprof_write, &first);
	return 0;
}
