#include "naming/raw_samples.h"
#include "profile/copy.h"
#include "profile/time_part.h"
#include "unit.h"

#define STEP TIMES_FINE_STEP_NS

/* As "slot:samples ...". Valid until the next call. */
static const char *text_of(struct times *times, uint32_t node)
{
	static char text[256];
	struct time_run run = times_of(times, node);
	size_t length = 0;

	text[0] = '\0';
	vec_for_each(count, &run)
		length += snprintf(text + length, sizeof(text) - length, "%s%u:%llu",
				   length ? " " : "", count->slot,
				   (unsigned long long)count->samples);
	return text;
}

static uint64_t total_of(struct times *times)
{
	uint64_t total = 0;

	vec_for_each(count, &times->counts)
		total += count->samples;
	return total;
}

TEST(times_are_counted_by_node_and_slot)
{
	scoped(times_free_p) struct times *times = times_new(0, STEP);

	times_add(times, 2, 1, 3 * STEP);
	times_add(times, 1, 4, STEP - 1);
	times_add(times, 2, 2, STEP);
	times_add(times, 2, 5, 4 * STEP - 1);
	assert_string_equal(text_of(times, 1), "0:4");
	assert_string_equal(text_of(times, 2), "1:2 3:6");
	assert_string_equal(text_of(times, 3), "");
	times_end_at(times, 2 * STEP);
	assert_string_equal(text_of(times, 2), "1:8");
}

TEST(times_of_a_long_wait_are_spread_evenly)
{
	scoped(times_free_p) struct times *times = times_new(0, STEP);

	times_add_spread(times, 1, 30, STEP / 2, 3 * STEP);
	times_add_spread(times, 2, 2, 0, 20 * STEP);
	assert_string_equal(text_of(times, 1), "0:5 1:10 2:10 3:5");
	assert_string_equal(text_of(times, 2), "5:1 15:1");
}

TEST(times_grow_coarser_to_keep_to_their_limit)
{
	scoped(times_free_p) struct times *times = times_new(0, STEP);
	size_t nr_samples = 2 * TIMES_MAX_COUNTS + 1000;

	for (uint64_t i = 0; i < nr_samples; i++)
		times_add(times, 1, 1, i * STEP);
	assert_int_equal(times->step_ns, 5 * STEP);
	assert_true(times->counts.count < TIMES_MAX_COUNTS);
	assert_int_equal(total_of(times), nr_samples);
	assert_int_equal(times_of(times, 1).items[1000].samples, 5);
}

TEST(times_too_late_for_a_slot_number_make_the_step_longer)
{
	scoped(times_free_p) struct times *times = times_new(0, STEP);

	times_add(times, 1, 1, 0);
	times_add(times, 1, 1, (UINT32_MAX + 1ULL) * STEP);
	assert_string_equal(text_of(times, 1), "0:1 858993459:1");
}

static struct profile *profile_of_one_stack(uint64_t start_ns, uint64_t step_ns, uint64_t at_ns)
{
	struct profile *profile = profile_new(10);
	uint32_t node =
		profile_child(profile, PROFILE_ROOT, profile_frame(profile, FRAME_NATIVE, "main"));

	profile_count(profile, node, 3);
	if (step_ns) {
		profile->times = times_new(start_ns, step_ns);
		times_add(profile->times, node, 1, 0);
		times_add(profile->times, node, 2, at_ns);
	}
	return profile;
}

TEST(times_of_a_sum_follow_the_date_and_the_factor)
{
	scoped(profile_free_p) struct profile *sum = profile_of_one_stack(70 * STEP, STEP, STEP);
	scoped(profile_free_p) struct profile *early = profile_of_one_stack(50 * STEP, STEP, STEP);
	scoped(profile_free_p) struct profile *coarse =
		profile_of_one_stack(90 * STEP, NS_PER_S, NS_PER_S);
	scoped(profile_free_p) struct profile *timeless = profile_of_one_stack(0, 0, 0);

	profile_add(sum, early, 2);
	assert_int_equal(sum->times->start_wall_ns, 50 * STEP);
	assert_string_equal(text_of(sum->times, 1), "0:2 1:4 20:1 21:2");
	profile_add(sum, coarse, 1);
	assert_string_equal(text_of(sum->times, 1), "0:6 2:3 4:1 5:2");
	profile_add(sum, early, 1.7);
	assert_int_equal(total_of(sum->times), sum->samples);
	profile_add(sum, timeless, 1);
	assert_null(sum->times);
}

TEST(times_that_are_scaled_down_do_not_gather_in_one_slot)
{
	uint64_t by_slot[10] = { 0 };

	for (uint32_t seed = 0; seed < 1000; seed++) {
		struct shares shares = shares_new(10, 1, seed);

		for (size_t slot = 0; slot < 10; slot++)
			by_slot[slot] += shares_next(&shares, 1);
	}
	for (size_t slot = 0; slot < 10; slot++)
		assert_in_range(by_slot[slot], 95, 105);
}

TEST(times_for_a_file_are_coarser_where_stacks_are_deep)
{
	scoped(recording_free) struct recording recording = { profile_new(5000) };
	struct profile *profile = recording.profile;
	scoped(times_free_p) struct times *shallow = NULL, *deep = NULL;
	uint32_t node = PROFILE_ROOT;

	for (int i = 0; i < 4000; i++)
		node = profile_child(profile, node, profile_frame(profile, FRAME_NATIVE, "f"));
	profile->times = times_new(0, STEP);
	times_add_spread(profile->times, 1, 20000, 0, 20000 * STEP);
	shallow = recording_times_for_file(&recording);
	times_add_spread(profile->times, node, 20000, 0, 20000 * STEP);
	deep = recording_times_for_file(&recording);

	assert_int_equal(shallow->step_ns, STEP);
	assert_int_equal(deep->step_ns, 5 * STEP);
	assert_int_equal(total_of(deep), 40000);
	assert_int_equal(profile->times->step_ns, STEP);
}

TEST(times_of_raw_samples_do_not_split_a_count_and_like_waits_share_one)
{
	scoped(raw_samples_free) struct raw_samples raw;

	raw_samples_init(&raw);
	for (uint64_t i = 0; i < 10; i++)
		raw_samples_add_spread(&raw, &(struct count_key){ .time_ns = STEP + i * NS_PER_MS },
				       99, NS_PER_S);
	assert_int_equal(raw.times.count, 1);
	assert_int_equal(raw.times.items[0].samples, 990);
	raw_samples_add_count(&raw, &(struct count_key){ .time_ns = STEP - 1 }, 1);
	raw_samples_add_count(&raw, &(struct count_key){ .time_ns = STEP }, 1);
	raw_samples_add_count(&raw, &(struct count_key){ 0 }, 1);
	assert_int_equal(raw.times.count, 3);
	assert_int_equal(raw.counts.count, 1);
}
