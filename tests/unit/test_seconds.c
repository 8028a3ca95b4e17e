#include <sys/mman.h>

#include "base/io.h"
#include "history/interval_cut.h"
#include "history/interval_writer.h"
#include "profile/times.h"
#include "unit.h"

#define ORIGIN_MS 1772334000000ULL
#define START_MS (ORIGIN_MS + 250)
#define LENGTH_MS 9500 /* so it touches ten seconds */

/* Returns the length in bits. */
static size_t assert_round_trip(const second_count_vec *seconds, uint32_t nr_seconds)
{
	scoped(seconds_writer_free) struct seconds_writer writer = { 0 };
	scoped(vec_free) second_count_vec found = { 0 };
	struct seconds_reader reader;
	uint64_t samples = 0;

	vec_for_each(each, seconds)
		samples += each->samples;
	seconds_write(&writer, seconds, nr_seconds);
	reader = (struct seconds_reader){ writer.bytes.items, writer.bytes.count };
	assert_int_equal(seconds_read(&reader, samples, nr_seconds, &found), 0);
	assert_int_equal(reader.bit, writer.nr_bits);
	assert_int_equal(found.count, seconds->count);
	for (size_t i = 0; i < found.count; i++) {
		assert_int_equal(found.items[i].second, seconds->items[i].second);
		assert_int_equal(found.items[i].samples, seconds->items[i].samples);
	}
	if (samples) {
		reader = (struct seconds_reader){ writer.bytes.items, writer.bytes.count - 1 };
		assert_int_equal(seconds_read(&reader, samples, nr_seconds, &found), -EBADMSG);
	}
	return writer.nr_bits;
}

TEST(lists_of_seconds_read_back_at_any_density)
{
	static const uint32_t lengths[] = { 1, 2, 60, 61, 3600 };
	static const uint64_t most[] = { 1, 3, 40, 1ULL << 40 };
	scoped(vec_free) second_count_vec seconds = { 0 };

	srand48(1);
	for (int round = 0; round < 400; round++) {
		uint32_t length = lengths[round % 5];
		double density = drand48() * drand48();

		seconds.count = 0;
		for (uint32_t second = 0; second < length; second++)
			if (drand48() < density)
				seconds_append(&seconds, second,
					       1 + (uint64_t)(drand48() * (double)most[round % 4]));
		assert_round_trip(&seconds, length);
	}
}

TEST(a_lone_sample_takes_under_a_byte_and_a_sleeping_thread_two)
{
	scoped(vec_free) second_count_vec seconds = { 0 };

	seconds_append(&seconds, 59, 1);
	assert_in_range(assert_round_trip(&seconds, 60), 1, 7);
	seconds.count = 0;
	for (uint32_t second = 0; second < 60; second++)
		seconds_append(&seconds, second, 1);
	assert_in_range(assert_round_trip(&seconds, 60), 1, 16);
}

static uint32_t add_frames(struct profile *profile, const char *first, enum frame_kind kind)
{
	struct labels labels = { { [GROUP_CGROUP] = "db", [GROUP_PROCESS] = "sh" } };

	return profile_child(profile, labels_root(profile, TOP_OWNER, &usual_groups, &labels),
			     profile_frame(profile, kind, first));
}

static void count(struct profile *profile, uint32_t node, uint64_t samples, uint32_t second)
{
	profile_count(profile, node, samples);
	times_add(profile->times, node, samples, second * NS_PER_S);
}

/* Second s has s + 1 samples in main. Second 3 has 5 incomplete, and second 7 has 4 in the kernel.
 */
static struct recording made_up_recording(uint64_t step_s)
{
	struct recording recording = { profile_new(100),
				       { .type = { "cpu-clock", UNIT_CPU_NS, 1000000, 1000 },
					 .duration_ns = 9500000001,
					 .silent = 41,
					 .written = 64,
					 .kernel_only = 4 } };
	struct owner owner = { .written = 64, .kernel_only = 4 };
	struct profile *profile = recording.profile;

	profile->times = times_new(ORIGIN_MS * NS_PER_MS, step_s * NS_PER_S);
	for (uint32_t second = 0; second < 10; second++)
		count(profile, add_frames(profile, "main", FRAME_NATIVE), second + 1, second);
	count(profile, add_frames(profile, FRAME_INCOMPLETE, FRAME_NATIVE), 5, 3);
	count(profile, add_frames(profile, "kthread", FRAME_KERNEL), 4, 7);
	for (size_t label = 0; label < NR_OWNER_LABELS; label++)
		owner.labels[label] = mem_strdup(label == OWNER_PATH ? "/db" : "");
	accounting_add_reason(&owner.incomplete, "no_rule", 3);
	accounting_add_reason(&owner.incomplete, "too_deep", 2);
	vec_push(&recording.accounting.owners, owner);
	accounting_add_reason(&recording.accounting.lost, "ring_full", 7);
	accounting_add_throttled(&recording.accounting,
				 &(struct throttled_cgroup){ "db", "/db", 0.5, 95, 13, 1234567 });
	return recording;
}

/* Reads the recording's file back, and cuts it. */
static void read_part(const struct recording *recording, uint64_t since_s, uint64_t until_s,
		      struct interval *interval)
{
	struct interval_facts facts = { { START_MS, LENGTH_MS }, "host" };
	scoped(vec_free) byte_vec bytes = interval_encode(recording, &facts);
	scoped(close_p) int fd = memfd_create("interval", MFD_CLOEXEC);

	assert_int_equal(io_write(fd, bytes.items, bytes.count), 0);
	assert_int_equal(interval_read_index(interval, fd), 0);
	interval->cgroups.items[0].is_selected = true;
	assert_int_equal(interval_load_selected(interval, fd), 0);
	assert_int_equal(interval_cut(interval, ORIGIN_MS + since_s * MS_PER_S,
				      ORIGIN_MS + until_s * MS_PER_S, true),
			 0);
}

static void add_up(void *sum, const char *stack, size_t size, uint64_t samples)
{
	*(uint64_t *)sum += samples;
}

static uint64_t samples_in_stacks(struct interval *interval)
{
	uint64_t sum = 0;

	assert_int_equal(interval_visit_stacks(interval, interval->cgroups.items, add_up, &sum), 0);
	return sum;
}

#define NR_FIGURES 12

static void add_figures(struct interval *interval, uint64_t *sums)
{
	const struct accounting *accounting = &interval->accounting;
	const struct stored_cgroup *cgroup = interval->cgroups.items;
	scoped(vec_free) reason_count_vec reasons = { 0 };

	interval_add_reasons(&reasons, cgroup->incomplete);
	assert_int_equal(samples_in_stacks(interval), cgroup->owner.written);
	assert_true(accounting->silent <= cgroup->owner.written);
	*sums++ += interval->stamp.duration_ms;
	*sums++ += accounting->duration_ns;
	*sums++ += accounting->silent;
	*sums++ += accounting_sum(&accounting->lost);
	*sums++ += accounting->throttled.items[0].periods;
	*sums++ += accounting->throttled.items[0].throttled_periods;
	*sums++ += accounting->throttled.items[0].throttled_ns;
	*sums++ += cgroup->throttled_ns;
	*sums++ += cgroup->owner.written;
	*sums++ += cgroup->owner.kernel_only;
	*sums++ += reasons.items[0].samples;
	*sums += reasons.items[1].samples;
}

TEST(any_three_parts_of_an_interval_add_up_to_it)
{
	static const uint64_t whole[NR_FIGURES] = { LENGTH_MS, 9500000001, 41, 7, 95, 13,
						    1234567,   1234567,	   64, 4, 3,  2 };
	scoped(recording_free) struct recording recording = made_up_recording(1);
	scoped(interval_free) struct interval interval = { 0 };

	for (uint64_t first = 1; first < 9; first++) {
		for (uint64_t second = first + 1; second < 10; second++) {
			uint64_t edges[] = { 0, first, second, 10 }, sums[NR_FIGURES] = { 0 };

			for (size_t i = 0; i < 3; i++) {
				read_part(&recording, edges[i], edges[i + 1], &interval);
				add_figures(&interval, sums);
			}
			assert_memory_equal(sums, whole, sizeof(whole));
		}
	}
}

TEST(a_second_has_its_own_incomplete_and_kernel_samples)
{
	scoped(recording_free) struct recording recording = made_up_recording(1);
	scoped(interval_free) struct interval interval = { 0 };
	scoped(vec_free) second_count_vec totals = { 0 };

	read_part(&recording, 3, 4, &interval);
	assert_int_equal(interval.stamp.start_ms, ORIGIN_MS + 3000);
	assert_string_equal(interval.cgroups.items[0].incomplete, "no_rule=3,too_deep=2");
	assert_int_equal(interval.cgroups.items[0].owner.kernel_only, 0);

	read_part(&recording, 6, 8, &interval);
	assert_string_equal(interval.cgroups.items[0].incomplete, "no_rule=0,too_deep=0");
	assert_int_equal(interval.cgroups.items[0].owner.kernel_only, 4);
	assert_int_equal(interval_second_totals(&interval, interval.cgroups.items, &totals), 0);
	assert_int_equal(totals.count, 2);
	assert_int_equal(totals.items[1].second, 1);
	assert_int_equal(totals.items[1].samples, 8 + 4);
}

TEST(coarse_times_widen_a_cut_to_their_steps)
{
	scoped(recording_free) struct recording recording = made_up_recording(5);
	scoped(interval_free) struct interval interval = { 0 };

	read_part(&recording, 6, 7, &interval);
	assert_int_equal(interval.stamp.start_ms, ORIGIN_MS + 5000);
	assert_int_equal(stamp_end_ms(&interval.stamp), START_MS + LENGTH_MS);
	assert_int_equal(samples_in_stacks(&interval), 6 + 7 + 8 + 9 + 10 + 4);
}

TEST(frames_that_are_written_alike_share_a_list_and_late_samples_are_kept)
{
	scoped(recording_free) struct recording recording = made_up_recording(1);
	scoped(interval_free) struct interval interval = { 0 };
	struct profile *profile = recording.profile;
	uint32_t main = add_frames(profile, "main", FRAME_NATIVE);
	static const char *const sources[] = { "/a/run.py", "/b/run.py", "/c/run.py" };

	for (uint32_t i = 0; i < ARRAY_SIZE(sources); i++) {
		struct frame_info info = { .name = "run",
					   .source_path = sources[i],
					   .language = LANGUAGE_PYTHON };

		count(profile, profile_child(profile, main, profile_add_frame(profile, &info)), 100,
		      10 - i);
	}
	recording.accounting.owners.items[0].written += 300;
	read_part(&recording, 9, 10, &interval);
	assert_int_equal(samples_in_stacks(&interval), 10 + 200);
	read_part(&recording, 8, 9, &interval);
	assert_int_equal(samples_in_stacks(&interval), 9 + 100);
}

TEST(times_that_do_not_add_up_are_left_out_and_the_stacks_stay)
{
	scoped(recording_free) struct recording recording = made_up_recording(1);
	scoped(interval_free) struct interval interval = { 0 };

	profile_count(recording.profile, add_frames(recording.profile, "main", FRAME_NATIVE), 1);
	recording.accounting.owners.items[0].written++;
	read_part(&recording, 3, 4, &interval);
	assert_int_equal(interval.seconds_step, 0);
	assert_int_equal(samples_in_stacks(&interval), 65);
}
