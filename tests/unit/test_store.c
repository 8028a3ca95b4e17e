#include "history/interval_writer.h"
#include "history/store.h"
#include "unit.h"

#define INTERVAL_BYTES 100

static void submit(struct store *store, uint64_t second)
{
	byte_vec bytes = { 0 };

	memset(vec_extend(&bytes, INTERVAL_BYTES), 0, INTERVAL_BYTES);
	store_submit(store, (struct interval_stamp){ second * 1000, 1000 }, bytes, second);
}

TEST(backlog_keeps_the_newest_and_counts_the_rest)
{
	struct store_settings settings = { "history",
					   { INT64_MAX, INT64_MAX },
					   (size_t)3 * INTERVAL_BYTES };
	int saved_fd = stream_divert(STDERR_FILENO, "log"), err;
	struct store_status status;
	struct store *store;

	assert_int_equal(store_open(&settings, &store), 0);
	shell("rmdir history && touch history");
	for (uint64_t second = 1; second <= 10; second++) {
		uint64_t nr_failures = store_status(store).nr_failures;

		submit(store, second);
		while (store_status(store).nr_failures == nr_failures)
			usleep(1000);
	}
	status = store_status(store);
	shell("rm history");
	err = store_close(store);
	stream_restore(STDERR_FILENO, saved_fd);

	assert_int_equal(err, 0);
	assert_int_equal(status.waiting_bytes, 3 * INTERVAL_BYTES);
	assert_int_equal(status.nr_dropped, 7);
	assert_int_equal(status.dropped_samples, 1 + 2 + 3 + 4 + 5 + 6 + 7);
	shell("ls history | cut -c 14,15 | xargs >seconds; grep -c warning log >warnings");
	assert_string_equal(read_file("seconds"), "08 09 10\n");
	assert_string_equal(read_file("warnings"), "2\n");
	assert_non_null(strstr(read_file("log"), "7 intervals with 28 samples have been dropped"));
}

static void note_most_bytes(void *most, struct interval_stamp stamp)
{
	scoped(closedir_p) DIR *directory = opendir("history");
	size_t count = 0;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		count += *entry->d_name != '.';
	*(size_t *)most = MAX(*(size_t *)most, count * HISTORY_BLOCK_BYTES);
}

/* As on a disk that is slower than intervals come. */
TEST(backlog_that_never_empties_does_not_hold_up_packing)
{
	struct store_settings settings = { "history", { INT64_MAX, 128 << 10 }, 1 << 20 };
	scoped(recording_free) struct recording empty = { profile_new(1), { .type.period = 1 } };
	int saved_fd = stream_divert(STDERR_FILENO, "log");
	struct store_status status;
	struct store *store;
	size_t most = 0;

	assert_int_equal(store_open(&settings, &store), 0);
	store_observe(store, note_most_bytes, &most);
	for (uint64_t second = 0; second < 80; second++) {
		struct interval_facts facts = { { second * 1000, 1000 }, "host" };

		store_submit(store, facts.stamp, interval_encode(&empty, &facts), 0);
	}
	while ((status = store_status(store)).nr_waiting)
		usleep(1000);
	assert_int_equal(store_close(store), 0);
	stream_restore(STDERR_FILENO, saved_fd);

	assert_in_range(most, 100 << 10, 128 << 10);
	assert_true(status.packing.nr_packed >= 60 && !status.nr_deleted);
}
