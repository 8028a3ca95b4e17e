#include "backend/wall/ledger.h"
#include "profile/thread_state.h"
#include "unit.h"

#define MS 1000000ULL

/* With a period of 1 ms. A stack is known by its kernel leaf, and 0 is none. */
struct books {
	struct ledger ledger;
	uint64_t by_stack[4];
	uint64_t by_state[NR_THREAD_STATES];
	uint64_t never_ran;
	uint64_t from_ms[4], to_ms[4]; /* of each stack's last booking */
};

static void add_samples(void *context, const struct count_key *key, uint64_t samples,
			uint64_t length_ns)
{
	struct books *books = context;

	books->by_stack[key->kernel_leaf] += samples;
	books->by_state[key->state] += samples;
	books->from_ms[key->kernel_leaf] = key->time_ns / MS;
	books->to_ms[key->kernel_leaf] = (key->time_ns + length_ns) / MS;
	books->never_ran += key->never_ran ? samples : 0;
}

static void open_books(struct books *books)
{
	*books = (struct books){ 0 };
	ledger_init(&books->ledger);
	books->ledger.period_ns = MS;
	books->ledger.context = books;
	books->ledger.add_samples = add_samples;
}

static void close_books(struct books *books)
{
	ledger_settle(&books->ledger, true);
	ledger_free(&books->ledger);
}

/* A round that finds one thread. The times are in milliseconds. A state of -1 brings no key. */
static bool see(struct books *books, const uint64_t now_ran_queued[3], uint32_t switches,
		enum activity activity, int state, uint64_t stack)
{
	struct glance glance = { now_ran_queued[0] * MS,
				 now_ran_queued[1] * MS,
				 now_ran_queued[2] * MS,
				 7,
				 switches,
				 switches,
				 activity };
	struct count_key key = { .kernel_leaf = stack,
				 .epoch = books->ledger.epoch,
				 .stop = STOP_WHOLE,
				 .state = state };
	bool wants_key = ledger_add_glance(&books->ledger, &glance, state < 0 ? NULL : &key);

	ledger_end_round(&books->ledger, glance.time_ns);
	return wants_key;
}
#define AT(...) ((uint64_t[]){ __VA_ARGS__ })

TEST(ledger_books_only_the_time_that_a_thread_slept)
{
	struct books books;

	open_books(&books);
	see(&books, AT(0, 500, 40), 1, ACTIVITY_ASLEEP, THREAD_LOCK, 1);
	see(&books, AT(100, 500, 40), 1, ACTIVITY_ASLEEP, -1, 0);
	see(&books, AT(200, 560, 50), 9, ACTIVITY_ASLEEP, THREAD_DISK, 2);
	close_books(&books);

	assert_int_equal(books.by_stack[1], 100);
	assert_int_equal(books.by_stack[2], 30);
	assert_int_equal(books.by_state[THREAD_CPU], 10);
	assert_int_equal(books.by_stack[0], 10);
	assert_int_equal(books.never_ran, 0);
}

TEST(ledger_counts_a_long_wait_in_the_queue_once_and_before_it_ends)
{
	struct books books;

	open_books(&books);
	see(&books, AT(0, 0, 0), 1, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	see(&books, AT(10, 5, 0), 2, ACTIVITY_THROTTLED, THREAD_THROTTLED, 3);
	see(&books, AT(60, 5, 0), 2, ACTIVITY_THROTTLED, -1, 0);
	ledger_settle(&books.ledger, false);
	assert_int_equal(books.by_state[THREAD_THROTTLED], 50);

	see(&books, AT(100, 20, 80), 2, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	close_books(&books);
	assert_int_equal(books.by_state[THREAD_THROTTLED], 80);
	assert_int_equal(books.by_stack[0], 0);
}

TEST(ledger_takes_no_stolen_time_for_sleep)
{
	struct books books;

	open_books(&books);
	see(&books, AT(0, 0, 0), 1, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	see(&books, AT(100, 70, 0), 1, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	close_books(&books);

	assert_int_equal(books.by_stack[0], 0);
}

TEST(ledger_holds_an_idle_threads_time_across_an_epoch)
{
	struct books books;

	open_books(&books);
	see(&books, AT(0, 5, 0), 1, ACTIVITY_ASLEEP, THREAD_LOCK, 1);
	see(&books, AT(50, 5, 0), 1, ACTIVITY_ASLEEP, -1, 0);
	ledger_settle(&books.ledger, false);
	books.ledger.epoch++;
	assert_true(see(&books, AT(60, 5, 0), 1, ACTIVITY_ASLEEP, -1, 0));
	assert_false(see(&books, AT(70, 5, 0), 1, ACTIVITY_ASLEEP, THREAD_LOCK, 2));
	close_books(&books);

	assert_int_equal(books.by_stack[2], 70);
	assert_int_equal(books.never_ran, 70);
}

TEST(ledger_tells_a_new_thread_from_an_old_one_with_its_id)
{
	struct books books;

	open_books(&books);
	see(&books, AT(0, 900, 0), 50, ACTIVITY_ASLEEP, THREAD_LOCK, 1);
	see(&books, AT(20, 900, 0), 50, ACTIVITY_ASLEEP, -1, 0);
	see(&books, AT(30, 1, 0), 1, ACTIVITY_ASLEEP, THREAD_SLEEP, 2);
	ledger_end_round(&books.ledger, 40 * MS);

	assert_int_equal(books.ledger.threads.count, 0);
	assert_int_equal(books.by_stack[1], 20);
	assert_int_equal(books.by_stack[2], 10);
	close_books(&books);
}

TEST(ledger_tells_when_a_thread_slept)
{
	struct books books;

	open_books(&books);
	books.ledger.round_ns = 1000 * MS;
	for (uint64_t ms = 1000; ms < 1300; ms += 10)
		see(&books, AT(ms, ms, 0), 1, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	for (uint64_t ms = 1300; ms < 1500; ms += 10)
		see(&books, AT(ms, 1295, 0), 2, ACTIVITY_ASLEEP, THREAD_LOCK, 1);
	for (uint64_t ms = 1500; ms < 2000; ms += 10)
		see(&books, AT(ms, ms - 195, 0), 3, ACTIVITY_RUNNING, THREAD_RUNNING, 0);
	close_books(&books);

	assert_in_range(books.from_ms[1], 1285, 1300);
	assert_in_range(books.to_ms[1], 1490, 1500);
}
