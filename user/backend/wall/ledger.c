#include "backend/wall/ledger.h"

#include "base/hash.h"
#include "profile/thread_state.h"

/* A stack that is incomplete may get whole once a table is loaded, or a runtime has been found. */
#define FIRST_RETRY_NS (5 * NS_PER_MS)
#define LONGEST_RETRY_NS (600 * NS_PER_S)

/* See share_of_sleep(). */
#define CATCH_UP_GLANCES 8
#define MAX_OVERDRAFT_GAPS 4
#define OVERDRAFT_PARTS 64

/* One kind of a thread's waiting. */
struct account {
	struct count_key key; /* where it was last seen so; with THREAD_RUNNING, only its labels */
	int64_t owed_ns;      /* may be negative, as the counts are not all read at one instant */
	uint64_t since_ns;    /* the last glance that left it owing less than a period */
};

struct thread {
	uint32_t tid;
	bool has_run;
	bool has_labels;
	bool has_left;		  /* its sleep, since the ledger was closed */
	bool was_queued_at_first; /* and still is, so its count will bring time from before that */
	uint64_t last_round;
	struct glance last;
	struct glance last_exact; /* the last glance at which it was not in the queue */
	int64_t unexplained_ns;	  /* since then: neither run, nor yet counted as queued */
	int64_t advanced_ns;	  /* of the wait in the queue that its count still lacks */
	int64_t slept_ns; /* that no stack has been given yet; negative if they have had more */
	uint64_t first_ns;
	struct backoff retry;
	struct account asleep;
	struct account queued;
};

void ledger_init(struct ledger *ledger)
{
	*ledger = (struct ledger){ .threads = MAP_OF(struct thread, tid) };
}

void ledger_free(struct ledger *ledger)
{
	map_free(&ledger->threads);
}

static bool is_queued(const struct glance *glance)
{
	return glance->activity == ACTIVITY_QUEUED || glance->activity == ACTIVITY_THROTTLED;
}

static bool has_stack(const struct ledger *ledger, const struct account *account)
{
	return account->key.state != THREAD_RUNNING && account->key.epoch == ledger->epoch;
}

static struct count_key without_stack(struct count_key key, enum thread_state state)
{
	key.user_callers = key.kernel_callers = key.kernel_leaf = 0;
	key.user_leaf = (struct frame){ CODE_NONE, 0 };
	key.stop = STOP_WAIT_NOT_SEEN;
	key.state = state;
	return key;
}

/* The samples are spread over the time in which they fell due, and are at most one a period. */
static void book(struct ledger *ledger, struct thread *thread, struct account *account)
{
	int64_t samples = account->owed_ns / (int64_t)ledger->period_ns;
	uint64_t until_ns = thread->last.time_ns, length_ns;
	struct count_key key;

	if (samples <= 0 || !thread->has_labels)
		return;
	key = account->key;
	if (!has_stack(ledger, account))
		key = without_stack(key, key.state
						 ?: account == &thread->queued ? THREAD_CPU
									       : THREAD_OTHER);
	key.epoch = ledger->epoch;
	key.never_ran = !thread->has_run;
	length_ns = MAX(until_ns - MIN(until_ns, account->since_ns), samples * ledger->period_ns);
	key.time_ns = until_ns > length_ns ? until_ns - length_ns : 1;
	ledger->add_samples(ledger->context, &key, samples, length_ns);
	account->since_ns = until_ns;
	account->owed_ns -= samples * (int64_t)ledger->period_ns;
}

static void book_all(struct ledger *ledger, struct thread *thread)
{
	thread->asleep.owed_ns += thread->slept_ns;
	thread->slept_ns = 0;
	book(ledger, thread, &thread->asleep);
	book(ledger, thread, &thread->queued);
}

/*
 * A new thread is owed the whole time since the last round. That is too much by as much as its end
 * will be too little, and makes up for the threads that begin and end between two rounds. Starting
 * each account at random within a period keeps the rounding to samples fair.
 */
static void open_accounts(const struct ledger *ledger, struct thread *thread,
			  const struct glance *glance)
{
	int64_t gap_ns = (int64_t)(glance->time_ns - MIN(glance->time_ns, ledger->round_ns));
	uint64_t chance = hash_bytes(glance, sizeof(*glance));

	*thread = (struct thread){ glance->tid,
				   .has_run = ledger->nr_rounds,
				   .was_queued_at_first = is_queued(glance),
				   .last_round = thread->last_round,
				   .last_exact = *glance,
				   .first_ns = glance->time_ns };
	thread->asleep.since_ns = thread->queued.since_ns = glance->time_ns;
	thread->asleep.owed_ns = (int64_t)(chance % ledger->period_ns);
	thread->queued.owed_ns = (int64_t)(~chance % ledger->period_ns);
	if (glance->activity == ACTIVITY_ASLEEP)
		thread->asleep.owed_ns += gap_ns;
	else if (is_queued(glance))
		thread->queued.owed_ns += gap_ns;
}

/* The scheduler counts a wait in the queue only once it is over, and some last long. */
static int64_t time_in_queue(struct thread *thread, const struct glance *now, int64_t off_cpu_ns,
			     bool has_moved)
{
	int64_t counted_ns = (int64_t)(now->queued_ns - thread->last.queued_ns), waited_ns;

	if (!has_moved && is_queued(&thread->last)) {
		thread->advanced_ns += off_cpu_ns - counted_ns;
		return off_cpu_ns;
	}
	waited_ns = MAX(counted_ns - thread->advanced_ns, 0);
	if (thread->was_queued_at_first)
		waited_ns = MIN(waited_ns, MAX(off_cpu_ns, 0));
	thread->advanced_ns = 0;
	thread->was_queued_at_first = false;
	return waited_ns;
}

/*
 * What the stack at which a thread is found asleep gets. Giving it all that the thread has slept
 * since the last such glance would favour a long wait over the short ones before it. So it gets the
 * time between two glances, and a part of the difference, which keeps the total right. The stacks
 * may run ahead of the thread's count by a few gaps, and by one part in OVERDRAFT_PARTS.
 */
static int64_t share_of_sleep(const struct ledger *ledger, const struct thread *thread,
			      const struct glance *now)
{
	int64_t gap_ns = (int64_t)(now->time_ns - thread->last.time_ns);
	int64_t overdraft_ns = MIN(MAX_OVERDRAFT_GAPS * ledger->usual_gap_ns,
				   (int64_t)(now->time_ns - thread->first_ns) / OVERDRAFT_PARTS);
	int64_t share_ns = gap_ns + (thread->slept_ns - gap_ns) / CATCH_UP_GLANCES;

	return MAX(MIN(share_ns, thread->slept_ns + overdraft_ns), 0);
}

/* Adds the time since the last glance to the accounts, and books what is for the old stacks. */
static void advance(struct ledger *ledger, struct thread *thread, const struct glance *now)
{
	const struct glance *last = &thread->last;
	bool has_moved = now->switches != last->switches || now->run_ns != last->run_ns;
	int64_t off_cpu_ns = (int64_t)(now->time_ns - last->time_ns - (now->run_ns - last->run_ns));
	int64_t queued_ns = time_in_queue(thread, now, off_cpu_ns, has_moved);

	if (has_moved || now->activity != last->activity) {
		thread->has_run = true;
		thread->retry = (struct backoff){ 0 };
		if (last->activity == ACTIVITY_ASLEEP)
			book(ledger, thread, &thread->asleep);
	}
	thread->queued.owed_ns += queued_ns;

	thread->unexplained_ns += off_cpu_ns - queued_ns;
	if (now->activity != ACTIVITY_ASLEEP && now->activity != ACTIVITY_RUNNING)
		return;
	/* If it cannot have slept, the rest went to interrupts, or to a hypervisor. */
	if (thread->last_exact.activity == ACTIVITY_ASLEEP || now->activity == ACTIVITY_ASLEEP ||
	    now->sleeps != thread->last_exact.sleeps)
		thread->slept_ns += thread->unexplained_ns;
	thread->unexplained_ns = 0;
	thread->last_exact = *now;
	if (now->activity == ACTIVITY_ASLEEP) {
		int64_t share_ns = share_of_sleep(ledger, thread, now);

		thread->slept_ns -= share_ns;
		thread->asleep.owed_ns += share_ns;
	}
}

static bool have_same_labels(const struct count_key *a, const struct count_key *b)
{
	return a->cgroup_set == b->cgroup_set && memcmp(a->process, b->process, COMM_BYTES) == 0 &&
	       memcmp(a->thread, b->thread, COMM_BYTES) == 0;
}

static void note_key(struct ledger *ledger, struct thread *thread, struct account *account,
		     const struct count_key *key, bool is_its_stack)
{
	/* After an exec or a move to another cgroup, the old stack can stand for no more time. */
	bool is_stale = !have_same_labels(&account->key, key);

	if (account == &thread->queued && has_stack(ledger, account))
		book(ledger, thread, account);
	if (is_its_stack)
		account->key = *key;
	else if (is_stale || !has_stack(ledger, account))
		account->key = without_stack(*key, THREAD_RUNNING);
}

/*
 * Time in the queue that has a stack gains nothing by being held, and booking it at once tells when
 * it was.
 */
static void keep_up(struct ledger *ledger, struct thread *thread)
{
	if (has_stack(ledger, &thread->queued))
		book(ledger, thread, &thread->queued);
	if (thread->queued.owed_ns < (int64_t)ledger->period_ns)
		thread->queued.since_ns = thread->last.time_ns;
	if (thread->asleep.owed_ns < (int64_t)ledger->period_ns)
		thread->asleep.since_ns = thread->last.time_ns;
}

static bool wants_key(const struct ledger *ledger, struct thread *thread, bool has_new_key)
{
	const struct glance *last = &thread->last;
	const struct account *account = is_queued(last) ? &thread->queued : &thread->asleep;

	if (!is_queued(last) && last->activity != ACTIVITY_ASLEEP)
		return !thread->has_labels;
	if (!has_stack(ledger, account))
		return true;
	if (account->key.stop < STOP_NO_RULE)
		return false;
	if (has_new_key)
		backoff_fail(&thread->retry, last->time_ns, FIRST_RETRY_NS, LONGEST_RETRY_NS);
	return last->time_ns + ledger->period_ns >= thread->retry.until_ns;
}

static bool improve_stack(struct ledger *ledger, struct thread *thread, const struct glance *glance,
			  const struct count_key *key)
{
	thread->last_round = ledger->nr_rounds + 1;
	thread->has_left |=
		glance->activity != ACTIVITY_ASLEEP || glance->switches != thread->last.switches;
	if (key && !thread->has_left && thread->asleep.key.stop == STOP_TABLE_PENDING)
		thread->asleep.key = *key;
	return !thread->has_left && thread->asleep.key.stop == STOP_TABLE_PENDING;
}

bool ledger_awaits_tables(const struct ledger *ledger)
{
	map_for_each(const struct thread, thread, &ledger->threads)
		if (thread->asleep.key.stop == STOP_TABLE_PENDING && !thread->has_left &&
		    thread->last_round >= ledger->nr_rounds &&
		    thread->asleep.owed_ns >= (int64_t)ledger->period_ns)
			return true;
	return false;
}

bool ledger_add_glance(struct ledger *ledger, const struct glance *glance,
		       const struct count_key *key)
{
	struct thread *thread = map_find(&ledger->threads, &glance->tid);
	/* A count that has gone down is of another thread, which has been given the same ID. */
	bool is_new = !thread || glance->run_ns < thread->last.run_ns;

	if (ledger->is_closed)
		return !is_new && improve_stack(ledger, thread, glance, key);
	if (!thread && ledger->threads.count >= MAX_THREADS) {
		ledger->unbooked_ns += glance->time_ns - MIN(glance->time_ns, ledger->round_ns);
		return false;
	}
	if (!thread)
		thread = map_insert(&ledger->threads, &glance->tid, NULL);
	else if (is_new)
		book_all(ledger, thread);
	if (is_new)
		open_accounts(ledger, thread, glance);
	else
		advance(ledger, thread, glance);
	ledger->nr_glanced += thread->last_round != ledger->nr_rounds + 1;
	thread->last_round = ledger->nr_rounds + 1;
	thread->last = *glance;
	thread->has_run |= glance->activity != ACTIVITY_ASLEEP;
	if (key) {
		note_key(ledger, thread, &thread->asleep, key, glance->activity == ACTIVITY_ASLEEP);
		note_key(ledger, thread, &thread->queued, key, is_queued(glance));
		thread->has_labels = true;
	}
	keep_up(ledger, thread);
	return wants_key(ledger, thread, key);
}

static bool keep_if_glanced(void *entry, void *context)
{
	struct ledger *ledger = context;
	struct thread *thread = entry;

	if (thread->last_round == ledger->nr_rounds)
		return true;
	thread->has_run = true; /* to exit */
	book_all(ledger, thread);
	ledger->nr_exited++;
	return false;
}

void ledger_end_round(struct ledger *ledger, uint64_t began_ns)
{
	ledger->nr_rounds++;
	ledger->usual_gap_ns +=
		((int64_t)(began_ns - ledger->round_ns) - ledger->usual_gap_ns) / 16;
	ledger->round_ns = began_ns;
	if (!ledger->is_closed && ledger->nr_glanced < ledger->threads.count)
		map_filter(&ledger->threads, keep_if_glanced, ledger);
	ledger->nr_glanced = 0;
}

void ledger_settle(struct ledger *ledger, bool with_those_that_never_ran)
{
	map_for_each(struct thread, thread, &ledger->threads)
		if (thread->has_run || with_those_that_never_ran)
			book_all(ledger, thread);
}

struct thread_counts ledger_cut(struct ledger *ledger)
{
	struct thread_counts counts = { ledger->threads.count + ledger->nr_exited };

	map_for_each(struct thread, thread, &ledger->threads) {
		counts.never_ran += !thread->has_run;
		thread->has_run = thread->last.activity != ACTIVITY_ASLEEP;
	}
	ledger->nr_exited = 0;
	return counts;
}
