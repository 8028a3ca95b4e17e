#include "history/reach.h"
#include "unit.h"

TEST(first_interval_of_a_few_milliseconds_says_nothing_of_the_reach)
{
	struct kept_file first = { { { .start_ms = 1, .duration_ms = 5 } }, HISTORY_BLOCK_BYTES };
	struct history_directory directory = { .files = { .items = &first, .count = 1 } };
	struct retention retention = { .max_age_ms = 7 * 86400000ULL, .max_bytes = 1 << 30 };
	struct reach reach = reach_of(&directory, &retention);

	assert_false(reach_falls_short(&reach));

	directory.has_lacked_room = true;
	reach = reach_of(&directory, &retention);
	assert_true(reach_falls_short(&reach));
}
