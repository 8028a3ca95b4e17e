#include "history/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"

#define RETRY_NS NS_PER_S
#define MAX_CLOSING_NS (20 * NS_PER_S)
#define HANGING_NS (10 * NS_PER_S)

struct waiting_interval {
	struct interval_stamp stamp;
	byte_vec bytes;
	uint64_t nr_samples;
};

struct store {
	struct store_settings settings;
	struct history_directory directory;   /* the thread's alone */
	struct history_directory left_behind; /* likewise; not open if there is none */
	struct packing packing;		      /* likewise, as are the next three */
	struct reach_log reach_log;
	uint64_t nr_attempts; /* of packing, when the backlog was last tried */
	uint64_t retry_ns;
	pthread_t thread;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	VEC(struct waiting_interval) backlog; /* without the one that is being written */
	struct store_status status;
	uint64_t waiting_samples;
	uint64_t writing_since_ns; /* or 0 */
	store_observer *observer;
	void *observer_context;
	bool has_news; /* an interval has come since the backlog was last tried */
	bool is_closing;
	bool has_warned_of_dropping;
};

static void forget(struct store *store, struct waiting_interval *interval)
{
	store->status.nr_waiting--;
	store->status.waiting_bytes -= interval->bytes.count;
	store->waiting_samples -= interval->nr_samples;
	vec_free(&interval->bytes);
}

/* The newest always stays. */
static void drop_excess(struct store *store)
{
	while (store->status.waiting_bytes > store->settings.max_backlog_bytes &&
	       store->backlog.count > 1) {
		if (!store->has_warned_of_dropping)
			log_warning(
				"the backlog is full, so its oldest intervals are dropped; mend %s, or raise --max-memory",
				store->settings.directory);
		store->has_warned_of_dropping = true;
		store->status.nr_dropped++;
		store->status.dropped_samples += store->backlog.items[0].nr_samples;
		forget(store, &store->backlog.items[0]);
		vec_remove(&store->backlog, 0);
	}
}

static const char *describe(int err)
{
	return err == -ETIMEDOUT ? "the disk does not answer" : strerror(-err);
}

static const char *remedy_for(int err)
{
	if (err == -ENOSPC || err == -EDQUOT)
		return "free some space, or lower --max-disk";
	if (err == -EMFILE || err == -ENFILE)
		return "raise the limit on file descriptors with `ulimit -n`";
	if (err == -EROFS)
		return "mount it for writing";
	return err == -EWOULDBLOCK ? "stop the other daemon that has taken it"
				   : "check the directory and its disk";
}

static void note_outcome(struct store *store, int err)
{
	const char *path = store->settings.directory;

	if (err && !store->status.error)
		log_warning(
			"cannot write in %s: %s; %s. Sampling goes on, and intervals wait in memory",
			path, describe(err), remedy_for(err));
	if (!err && store->status.error && store->has_warned_of_dropping)
		log_line("Writing in %s again; %" PRIu64 " intervals with %" PRIu64
			 " samples have been dropped since the start",
			 path, store->status.nr_dropped, store->status.dropped_samples);
	else if (!err && store->status.error)
		log_line("Writing in %s again; nothing was lost", path);
	store->has_warned_of_dropping &= err != 0;
	store->status.error = err;
	store->status.nr_failures += err != 0;
	store->status.nr_written += !err;
}

static void note_directory(struct store *store, size_t nr_deleted)
{
	const struct history_directory *directory = &store->directory;

	store->status.nr_deleted += nr_deleted;
	store->status.nr_files = directory->files.count + directory->spares.count;
	store->status.disk_bytes = directory->bytes + directory->spare_bytes;
	store->status.last_number = directory->last_number;
	store->status.packing = store->packing.counts;
	store->status.reach = reach_of(directory, &store->settings.retention);
	reach_log(&store->reach_log, &store->status.reach, directory->path);
}

/* Returns how many of the store's own intervals it deleted. */
static size_t prune(struct store *store, size_t coming_bytes)
{
	struct retention retention = store->settings.retention;
	size_t nr_deleted = packing_prune(&store->packing, coming_bytes);

	retention.max_bytes -= MIN(store->directory.bytes, retention.max_bytes);
	history_directory_prune(&store->left_behind, &retention, coming_bytes);
	return nr_deleted;
}

/* Is called with the lock, and lets go of it while it waits for the disk. */
static int write_oldest(struct store *store)
{
	struct waiting_interval oldest = store->backlog.items[0];
	size_t nr_deleted;
	int err;

	vec_remove(&store->backlog, 0);
	store->writing_since_ns = clock_now_ns();
	pthread_mutex_unlock(&store->lock);
	nr_deleted = prune(store, oldest.bytes.count);
	err = history_directory_add(&store->directory, oldest.stamp, &oldest.bytes);
	if (!err)
		packing_note_written(&store->packing);
	pthread_mutex_lock(&store->lock);
	store->writing_since_ns = 0;
	note_outcome(store, err);
	note_directory(store, nr_deleted);
	if (!err && store->observer)
		store->observer(store->observer_context,
				vec_last(&store->directory.files)->file.stamp);
	if (err)
		vec_insert(&store->backlog, 0, oldest);
	else
		forget(store, &oldest);
	drop_excess(store);
	return err;
}

/*
 * An interval that would take the history over its limit waits for the pack that makes room. One is
 * written after each pack in any case, as a history may be far over a limit that has been lowered.
 */
static bool waits_for_pack(struct store *store)
{
	size_t bytes = store->backlog.items[0].bytes.count;
	bool is_behind;

	if (store->is_closing || store->packing.nr_attempts != store->nr_attempts)
		return false;
	pthread_mutex_unlock(&store->lock);
	is_behind = packing_is_behind(&store->packing, bytes);
	pthread_mutex_lock(&store->lock);
	return is_behind && !store->is_closing;
}

/* Returns when to call it again, or NEVER. */
static uint64_t write_backlog(struct store *store)
{
	int err = 0;

	if (!store->has_news && !store->is_closing && clock_now_ns() < store->retry_ns)
		return store->retry_ns;
	store->has_news = false;
	while (store->backlog.count && !err && !waits_for_pack(store)) {
		err = write_oldest(store);
		store->nr_attempts = store->packing.nr_attempts;
	}
	store->nr_attempts = store->packing.nr_attempts;
	store->retry_ns = err ? clock_now_ns() + RETRY_NS : 0;
	return store->retry_ns ?: NEVER;
}

/* Returns when to call it again, or NEVER. It lets go of the lock while it packs. */
static uint64_t pack(struct store *store)
{
	uint64_t wake_ns;

	pthread_mutex_unlock(&store->lock);
	wake_ns = packing_run(&store->packing);
	pthread_mutex_lock(&store->lock);
	if (!store->packing.packer &&
	    (store->packing.nr_attempts != store->nr_attempts ||
	     store->directory.bytes + store->directory.spare_bytes != store->status.disk_bytes))
		note_directory(store, 0);
	return wake_ns;
}

static void *write_until_closed(void *context)
{
	struct store *store = context;

	pthread_setname_np(pthread_self(), "agent-store");
	pthread_mutex_lock(&store->lock);
	while (!store->is_closing) {
		uint64_t write_ns = write_backlog(store), pack_ns = pack(store);
		/* If the backlog waited for a pack that was given up, nothing else wakes it. */
		bool is_held_up =
			store->backlog.count && write_ns == NEVER && !store->packing.packer;
		struct timespec wake = clock_timespec(MIN(
			MIN(write_ns, pack_ns), is_held_up ? store->packing.next_step_ns : NEVER));

		if (!store->is_closing && !store->has_news)
			pthread_cond_clockwait(&store->changed, &store->lock, CLOCK_MONOTONIC,
					       &wake);
	}
	write_backlog(store);
	pthread_mutex_unlock(&store->lock);
	packing_finish(&store->packing);
	return NULL;
}

static void open_left_behind(struct store *store)
{
	const char *path = store->settings.left_behind;
	int err = path ? history_directory_open(&store->left_behind, path) : 0;

	if (!err) {
		history_directory_drop_spares(&store->left_behind);
		return;
	}
	log_warning("nothing expires in %s: %s; delete it once you no longer need it", path,
		    strerror(-err));
	history_directory_close(&store->left_behind);
	store->left_behind = (struct history_directory){ .fd = -1 };
}

static int open_directory(struct store *store)
{
	const char *path = store->settings.directory;
	int err = history_directory_open(&store->directory, path);

	if (err == -EWOULDBLOCK)
		return log_failure(
			err,
			"another daemon is writing to %s; stop it, or give this one its own --dir",
			path);
	/*
	 * A read-only or full disk may recover, so the daemon starts anyway. Missing permission is
	 * a mistake in the setup, and is reported at once.
	 */
	if (!err && faccessat(store->directory.fd, ".", W_OK, AT_EACCESS) && errno == EACCES)
		err = -EACCES;
	if (err)
		return log_failure(
			err, "cannot keep a history in %s: %s; name another directory with --dir",
			path, strerror(-err));
	open_left_behind(store);
	note_directory(store, prune(store, 0));
	return 0;
}

static void store_free(struct store *store)
{
	vec_for_each(interval, &store->backlog)
		vec_free(&interval->bytes);
	vec_free(&store->backlog);
	packing_free(&store->packing);
	history_directory_close(&store->directory);
	history_directory_close(&store->left_behind);
	free(store);
}

int store_open(const struct store_settings *settings, struct store **ret)
{
	struct store *store = mem_zalloc(sizeof(*store));
	int err;

	store->settings = *settings;
	store->left_behind.fd = -1;
	store->packing = (struct packing){ &store->directory, settings->retention,
					   settings->max_backlog_bytes };
	pthread_mutex_init(&store->lock, NULL);
	pthread_cond_init(&store->changed, NULL);
	err = open_directory(store);
	if (!err && (err = -pthread_create(&store->thread, NULL, write_until_closed, store)))
		log_error("cannot start a thread: %s; check the limit on processes",
			  strerror(-err));
	if (err)
		store_free(store);
	else
		*ret = store;
	return err;
}

void store_observe(struct store *store, store_observer *observer, void *context)
{
	pthread_mutex_lock(&store->lock);
	store->observer = observer;
	store->observer_context = context;
	pthread_mutex_unlock(&store->lock);
}

void store_submit(struct store *store, struct interval_stamp stamp, byte_vec bytes,
		  uint64_t nr_samples)
{
	bytes.items = mem_resize(bytes.items, bytes.capacity = bytes.count, 1);
	pthread_mutex_lock(&store->lock);
	vec_push(&store->backlog, { stamp, bytes, nr_samples });
	store->has_news = true;
	store->status.nr_waiting++;
	store->status.waiting_bytes += bytes.count;
	store->waiting_samples += nr_samples;
	if (store->writing_since_ns && clock_now_ns() > store->writing_since_ns + HANGING_NS)
		note_outcome(store, -ETIMEDOUT);
	drop_excess(store);
	pthread_cond_signal(&store->changed);
	pthread_mutex_unlock(&store->lock);
}

struct store_status store_status(struct store *store)
{
	struct store_status status;

	pthread_mutex_lock(&store->lock);
	status = store->status;
	pthread_mutex_unlock(&store->lock);
	return status;
}

int store_close(struct store *store)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + MAX_CLOSING_NS);
	bool has_ended;
	int err;

	pthread_mutex_lock(&store->lock);
	store->is_closing = true;
	pthread_cond_signal(&store->changed);
	pthread_mutex_unlock(&store->lock);
	has_ended = pthread_clockjoin_np(store->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;

	pthread_mutex_lock(&store->lock);
	store->observer = NULL;
	err = store->status.nr_waiting ? store->status.error ?: -ETIMEDOUT : 0;
	if (err)
		log_error("%zu interval%s with %" PRIu64 " samples could not be written in %s: %s",
			  store->status.nr_waiting, store->status.nr_waiting == 1 ? "" : "s",
			  store->waiting_samples, store->settings.directory, describe(err));
	pthread_mutex_unlock(&store->lock);
	/*
	 * If the writer thread is stuck in a write, it still uses the store, which is then not
	 * freed.
	 */
	if (has_ended)
		store_free(store);
	return err;
}
