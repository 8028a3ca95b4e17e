#include "base/radix_sort.h"
#include "unit.h"

struct item {
	uint64_t key;
	size_t position;
};

/* These widths take no pass, an odd number and an even number. */
TEST(keys_of_any_width_are_sorted_and_equal_ones_keep_their_order)
{
	static const uint64_t masks[] = { 0, 0xff, 0xf0000f, 0xf00000000000000f };
	struct item items[1000];

	for (size_t m = 0; m < ARRAY_SIZE(masks); m++) {
		for (size_t i = 0; i < ARRAY_SIZE(items); i++)
			items[i] = (struct item){ i * 0x9e3779b97f4a7c15 & masks[m], i };
		radix_sort(items, ARRAY_SIZE(items));
		for (size_t i = 1; i < ARRAY_SIZE(items); i++)
			assert_true(items[i - 1].key < items[i].key ||
				    (items[i - 1].key == items[i].key &&
				     items[i - 1].position < items[i].position));
	}
}
