#include "push/pusher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "history/reader.h"
#include "push/delivery.h"

#define MAX_CLOSING_S (LAST_REQUEST_S + 2)
#define MAX_OFFSET_MS (30 * MS_PER_S)

struct pusher {
	struct push_settings settings;
	struct push_queue queue;
	struct delivery delivery;
	/* A fleet's intervals all end at once, so each agent sends this much later. */
	uint64_t offset_ms;
	pthread_t thread;
};

static struct history_reader reader_of(const struct delivery *delivery)
{
	return (struct history_reader){
		open(delivery->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .is_daemon = true
	};
}

/* Returns the descriptor, or a negative errno. */
static int open_interval(const struct delivery *delivery, struct history_reader *reader,
			 struct interval *interval)
{
	history_reader_free(reader);
	*reader = reader_of(delivery);
	return reader->directory_fd < 0 ? -errno
					: history_reader_read(reader, &delivery->stamp, interval);
}

static bool may_pass(int err)
{
	return err == -EMFILE || err == -ENFILE || err == -ENOMEM || err == -EIO || err == -ESTALE;
}

static int open_patiently(struct delivery *delivery, struct history_reader *reader,
			  struct interval *interval)
{
	for (;;) {
		int fd = open_interval(delivery, reader, interval);
		struct failure failure;

		if (!may_pass(fd) || delivery->has_given_up || delivery_is_too_old(delivery))
			return fd;
		failure_set(&failure, FAILURE_HISTORY, "cannot read in %s: %s", delivery->directory,
			    strerror(-fd));
		delivery_back_off(delivery, &failure);
	}
}

static void count_unreadable(struct delivery *delivery, int err, uint64_t samples)
{
	/* Retention may delete many files in a row, so only the first is logged. */
	if (err != -ENOENT || !delivery->status.intervals[PUSH_UNREADABLE])
		log_warning("%s/%s is not pushed, or not all of it: %s", delivery->directory,
			    catalog_name(&delivery->stamp).text,
			    err == -ENOENT    ? "it has been deleted; raise --retain or --max-disk"
			    : err == -EBADMSG ? "it is damaged"
					      : strerror(-err));
	delivery_count(delivery, PUSH_UNREADABLE, samples);
}

static void push_interval(struct delivery *delivery)
{
	scoped(interval_free) struct interval interval = { 0 };
	scoped(history_reader_free) struct history_reader reader = { -1 };
	scoped(close_p) int fd = open_patiently(delivery, &reader, &interval);
	bool is_untouched = !delivery->bookmark.first && !delivery->bookmark.settled;
	uint64_t nr_unread;

	if (delivery->has_given_up)
		return;
	if (fd < 0) {
		count_unreadable(delivery, fd, 0);
	} else if (is_untouched && delivery_is_too_old(delivery)) {
		delivery_count(delivery, PUSH_TOO_OLD, interval.accounting.written);
	} else {
		nr_unread = parts_cut(&interval, fd, delivery->settings, delivery_sink(delivery));
		if (nr_unread)
			count_unreadable(delivery, -EBADMSG, nr_unread);
	}
}

static void wait_for_turn(struct pusher *pusher, const struct interval_stamp *stamp)
{
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS;
	uint64_t due_ms = stamp_end_ms(stamp) + pusher->offset_ms;

	/* An end in the future tells of a clock that was set back. */
	if (stamp_end_ms(stamp) <= now_ms && now_ms < due_ms)
		push_queue_rest(&pusher->queue, due_ms - now_ms);
}

static void *push_until_closed(void *context)
{
	struct pusher *pusher = context;
	struct delivery *delivery = &pusher->delivery;
	struct interval_stamp stamp;

	pthread_setname_np(pthread_self(), "agent-push");
	while (push_queue_peek(&pusher->queue, &stamp)) {
		wait_for_turn(pusher, &stamp);
		delivery_begin(delivery, stamp);
		push_interval(delivery);
		delivery_end(delivery);
		if (delivery->has_given_up)
			break;
		push_queue_pop(&pusher->queue);
		if (!push_queue_status(&pusher->queue).nr_waiting)
			malloc_trim(0);
	}
	return NULL;
}

/* A history that was never pushed begins with the first interval that the server would take. */
static uint64_t first_recent(struct history_reader *reader, uint64_t max_age_ms)
{
	scoped(vec_free) stamp_vec stamps = { 0 };
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS;

	vec_for_each(file, &reader->files) {
		if (stamp_end_ms(&file->stamp) + max_age_ms < now_ms)
			continue;
		history_reader_list_from(reader, file->stamp.number, &stamps);
		break;
	}
	vec_for_each(stamp, &stamps)
		if (stamp->start_ms + max_age_ms >= now_ms)
			return stamp->number;
	return UINT64_MAX;
}

/* Retention may have passed the bookmark before the last daemon's end, or since. */
static void skip_deleted(struct delivery *delivery, uint64_t oldest)
{
	uint64_t count = oldest - delivery->bookmark.number;

	log_warning("%" PRIu64 " interval%s deleted and never pushed; raise --retain or --max-disk",
		    count, count == 1 ? " was" : "s were");
	delivery->bookmark = (struct bookmark){ oldest };
	delivery->status.intervals[PUSH_UNREADABLE] += count;
	push_queue_publish(delivery->queue, &delivery->status);
}

static int queue_unsent(struct pusher *pusher)
{
	struct delivery *delivery = &pusher->delivery;
	struct bookmark *bookmark = &delivery->bookmark;
	scoped(history_reader_free) struct history_reader reader = reader_of(delivery);
	int err = reader.directory_fd < 0 ? -errno : history_reader_list(&reader);
	const history_file_vec *files = &reader.files;
	uint64_t last = files->count ? vec_last(files)->last_number : 0;
	scoped(vec_free) stamp_vec stamps = { 0 };

	if (err)
		return log_failure(err, "cannot list %s: %s", delivery->directory, strerror(-err));
	err = bookmark_load(delivery->bookmark_path, bookmark);
	if (err && err != -ENOENT)
		log_warning("cannot read %s: %s; recent intervals are pushed again",
			    delivery->bookmark_path,
			    err == -EBADMSG ? "it is damaged" : strerror(-err));
	if (err)
		*bookmark = (struct bookmark){ first_recent(&reader, pusher->settings.max_age_ms) };
	/* If the newest files were deleted, the store will use their numbers again. */
	if (bookmark->number > last)
		*bookmark = (struct bookmark){ last + 1 };
	else if (files->count && bookmark->number < files->items[0].stamp.number)
		skip_deleted(delivery, files->items[0].stamp.number);
	delivery_save_bookmark(delivery, true);
	history_reader_list_from(&reader, bookmark->number, &stamps);
	vec_for_each(stamp, &stamps)
		push_queue_add(&pusher->queue, *stamp);
	return 0;
}

static void pusher_free(struct pusher *pusher)
{
	delivery_free(&pusher->delivery);
	push_queue_free(&pusher->queue);
	free(pusher);
}
DEFINE_CLEANUP(struct pusher *, pusher_free)

int pusher_start(const struct push_settings *settings, const char *directory, uint64_t interval_ms,
		 struct pusher **ret)
{
	scoped(pusher_free_p) struct pusher *pusher = mem_zalloc(sizeof(*pusher));
	const struct url *url = &settings->client.url, *proxy = &pusher->delivery.client.proxy;
	int err;

	pusher->settings = *settings;
	pusher->offset_ms = hash_random() % MIN(interval_ms / 2, MAX_OFFSET_MS);
	push_queue_init(&pusher->queue);
	err = delivery_init(&pusher->delivery, &pusher->settings, directory, &pusher->queue,
			    interval_ms)
		      ?: queue_unsent(pusher);
	if (err)
		return err;
	log_line("Pushing %sto http%s://%s%s%s%s", settings->is_wall ? "wall time " : "",
		 url->is_secure ? "s" : "", url->authority, url->path,
		 *proxy->host ? " through the proxy " : "", proxy->authority);
	err = -pthread_create(&pusher->thread, NULL, push_until_closed, pusher);
	if (err)
		return log_failure(err, "cannot start a thread: %s; check the limit on processes",
				   strerror(-err));
	*ret = take(pusher);
	return 0;
}

void pusher_add(struct pusher *pusher, struct interval_stamp stamp)
{
	push_queue_add(&pusher->queue, stamp);
}

struct push_status pusher_status(struct pusher *pusher)
{
	return push_queue_status(&pusher->queue);
}

void pusher_begin_closing(struct pusher *pusher)
{
	push_queue_close(&pusher->queue);
}

void pusher_close(struct pusher *pusher)
{
	struct timespec deadline = clock_timespec(push_queue_closing_since_ns(&pusher->queue) +
						  MAX_CLOSING_S * NS_PER_S);
	bool has_ended;
	size_t nr_left;

	has_ended = pthread_clockjoin_np(pusher->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
	nr_left = pusher_status(pusher).nr_waiting;
	if (nr_left)
		log_warning("%zu interval%s left for the next start to push%s", nr_left,
			    nr_left == 1 ? " is" : "s are",
			    pusher->settings.protocol == PROTOCOL_OTLP ? " with --otlp" : "");
	/* If the thread is still waiting for the server, it uses the pusher until the exit. */
	if (has_ended)
		pusher_free(pusher);
}
