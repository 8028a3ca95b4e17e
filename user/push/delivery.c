/*
 * Pyroscope stores each profile of a request by itself, but tells only of the first that fails. A
 * retry would then count the others twice, and OTLP tells only how many it has rejected. So a
 * request holds one profile.
 *
 * A server that refuses a profile again and again may be down, and then nothing may be skipped. Or
 * it may refuse that series alone, and then the others must not wait. Only another profile can tell
 * which. So the refused one is set aside as a suspect, and from then on tried just before the next
 * ones. If it is refused and they are accepted, three times, it is given up, and so is each later
 * profile of its series that is refused, until one is accepted.
 */
#include "push/delivery.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "push/verdict.h"

#define MAX_RETRY_AFTER_MS (3600 * MS_PER_S)
#define MAX_LOGGED_TOPICS 100
#define WARNINGS_TOPIC "" /* which is no service's name */
#define TOPIC_MEMORY_NS (24 * 3600 * NS_PER_S)
#define WAITS_BEFORE_SUSPICION 4
#define MAX_STRIKES 3
#define MAX_SUSPECTS 64
#define MAX_SUSPECT_BYTES (4 * (size_t)MAX_PART_BYTES)
#define MAX_REFUSED_SERIES 4096

struct refused_series {
	uint64_t hash;
	bool is_refused;
};

int delivery_init(struct delivery *delivery, const struct push_settings *settings,
		  const char *directory, struct push_queue *queue, uint64_t interval_ms)
{
	*delivery = (struct delivery){ settings,
				       directory,
				       mem_format("%s/%s", directory,
						  protocols[settings->protocol].bookmark_file),
				       queue,
				       { interval_ms, .nr_lanes = 1 },
				       .refused_series = MAP_OF(struct refused_series, hash) };
	return client_init(&delivery->client, &settings->client);
}

static const char *server_of(const struct delivery *delivery)
{
	return delivery->settings->client.url.authority;
}

void delivery_save_bookmark(struct delivery *delivery, bool syncs)
{
	int err;

	if (delivery->suspects.count)
		return;
	err = bookmark_save(delivery->bookmark_path, &delivery->bookmark, syncs);
	if (err && !delivery->has_warned_of_bookmark)
		log_warning(
			"cannot write %s: %s; check the directory, or a restart will push some profiles again",
			delivery->bookmark_path, strerror(-err));
	delivery->has_warned_of_bookmark = err;
}

static bool is_too_old(const struct delivery *delivery, const struct interval_stamp *stamp)
{
	return stamp->start_ms + delivery->settings->max_age_ms < clock_wall_ns() / NS_PER_MS;
}

bool delivery_is_too_old(const struct delivery *delivery)
{
	return is_too_old(delivery, &delivery->stamp);
}

static void count_samples(struct delivery *delivery, const struct interval_stamp *stamp,
			  enum push_outcome outcome, uint64_t samples)
{
	if (outcome == PUSH_TOO_OLD && !delivery->has_warned_of_age)
		log_warning(
			"intervals from %s on are too old to push, and stay only in the history; raise --push-max-age if the server takes older ones",
			timestamp_local(stamp->start_ms).text);
	delivery->has_warned_of_age |= outcome == PUSH_TOO_OLD;
	delivery->status.samples[outcome] += samples;
}

void delivery_count(struct delivery *delivery, enum push_outcome outcome, uint64_t samples)
{
	count_samples(delivery, &delivery->stamp, outcome, samples);
	delivery->outcome = MAX(delivery->outcome, outcome);
}

/* An interval that has ended is counted once none of its parts is a suspect. */
static void count_interval(struct delivery *delivery, uint64_t number, enum push_outcome outcome)
{
	vec_for_each(suspect, &delivery->suspects) {
		if (suspect->stamp.number == number) {
			suspect->outcome = MAX(suspect->outcome, outcome);
			return;
		}
	}
	delivery->status.intervals[outcome]++;
}

static void count_failure(struct delivery *delivery, const struct failure *failure)
{
	if (!(delivery->warned_kinds & 1U << failure->kind))
		log_warning("cannot push to %s: %s. Intervals wait in the history",
			    server_of(delivery), failure->text);
	delivery->warned_kinds |= 1U << failure->kind;
	delivery->status.failures[failure->kind]++;
	push_queue_publish(delivery->queue, &delivery->status);
}

static void rest(struct delivery *delivery, uint64_t retry_after_ms)
{
	uint64_t least_ms = MIN(retry_after_ms, MAX_RETRY_AFTER_MS);
	uint64_t allowed_ns = clock_now_ns() + least_ms * NS_PER_MS;

	/* The daemon's end cuts the wait short for one more try, if the server allows it. */
	delivery->has_given_up = push_queue_closing_since_ns(delivery->queue) != NEVER;
	push_queue_rest(delivery->queue, pace_next_wait_ms(&delivery->pace, least_ms));
	delivery->has_given_up |= clock_now_ns() < allowed_ns;
}

void delivery_back_off(struct delivery *delivery, const struct failure *failure)
{
	count_failure(delivery, failure);
	rest(delivery, 0);
}

/* True once a day for a topic: a service whose every profile is rejected must not fill the log. */
static bool is_news(struct delivery *delivery, const char *topic)
{
	struct string_pool *logged = &delivery->logged_topics;

	if (clock_now_ns() >= delivery->forget_topics_ns) {
		string_pool_free(logged);
		string_pool_init(logged);
		delivery->forget_topics_ns = clock_now_ns() + TOPIC_MEMORY_NS;
	}
	if (logged->by_hash.count == MAX_LOGGED_TOPICS ||
	    string_pool_find(logged, topic) != UINT32_MAX)
		return false;
	string_pool_add(logged, topic);
	return true;
}

static void log_rejection(struct delivery *delivery, const struct pending *pending, const char *why)
{
	const struct part *part = &pending->part;

	if (!is_news(delivery, part->service))
		return;
	log_warning("%s rejects the profile of %s from %s, so its %" PRIu64
		    " samples are skipped: %s. More for this service are only counted",
		    server_of(delivery), part->service,
		    timestamp_local(pending->stamp.start_ms).text, part->samples, why);
}

/* `list` is the batch, or the suspects. */
static void settle(struct delivery *delivery, pending_vec *list, size_t at,
		   enum push_outcome outcome)
{
	struct pending done = list->items[at];

	vec_remove(list, at);
	count_samples(delivery, &done.stamp, outcome, done.part.samples);
	if (done.stamp.number == delivery->stamp.number)
		delivery->outcome = MAX(delivery->outcome, outcome);
	else
		count_interval(delivery, done.stamp.number, MAX(done.outcome, outcome));
	delivery->status.nr_profiles_sent += outcome == PUSH_SENT;
	delivery->status.nr_profiles_rejected += outcome == PUSH_REJECTED;
	if (outcome == PUSH_SENT) {
		delivery->status.sent_bytes += done.part.request.count;
		delivery->status.last_success_wall_ns = clock_wall_ns();
		delivery->has_warned_of_age = false;
		delivery->has_sent = true;
	}
	if (list == &delivery->batch)
		bookmark_add(&delivery->bookmark, done.part.index);
	delivery_save_bookmark(delivery, false);
	part_free(&done.part);
	push_queue_publish(delivery->queue, &delivery->status);
}

/* Parts that must be sent again stay at the front of the list. */
static void take_reply(struct delivery *delivery, size_t lane, pending_vec *list,
		       struct round *round)
{
	struct pending *pending = &list->items[round->nr_failed];
	struct refused_series *known =
		map_find(&delivery->refused_series, &pending->part.series_hash);
	scoped(reply_free) struct reply reply = { 0 };
	struct failure why;
	enum verdict verdict = client_receive(&delivery->client, lane, &reply, &why)
				       ? VERDICT_LATER
				       : verdict_of(delivery->settings->protocol, &reply, &why);

	if (verdict == VERDICT_ACCEPTED) {
		if (known)
			known->is_refused = false;
		if (*why.text && is_news(delivery, WARNINGS_TOPIC))
			log_warning("%s takes the profiles, but warns: %s", server_of(delivery),
				    why.text);
		round->nr_accepted++;
		settle(delivery, list, round->nr_failed, PUSH_SENT);
	} else if (verdict == VERDICT_REJECTED ||
		   (verdict == VERDICT_REFUSED && known && known->is_refused)) {
		log_rejection(delivery, pending, why.text);
		settle(delivery, list, round->nr_failed, PUSH_REJECTED);
	} else {
		pending->was_refused = verdict == VERDICT_REFUSED;
		round->nr_failed++;
		round->retry_after_ms = MAX(round->retry_after_ms,
					    reply_delay_ms(&reply, clock_wall_ns() / NS_PER_MS));
		count_failure(delivery, &why);
	}
}

/* Sends the first parts of the list, one on each lane, and then reads the replies. */
static struct round send_round(struct delivery *delivery, pending_vec *list)
{
	struct round round = { .nr_tried = MIN(list->count, delivery->pace.nr_lanes) };
	uint64_t start_ns = clock_now_ns();
	struct failure failure;
	size_t nr_sent = 0;

	vec_for_each(pending, list)
		pending->was_refused = false;
	while (nr_sent < round.nr_tried &&
	       client_send(&delivery->client, nr_sent, &list->items[nr_sent].part.request,
			   &failure) == 0)
		nr_sent++;
	for (size_t lane = 0; lane < nr_sent; lane++)
		take_reply(delivery, lane, list, &round);
	if (nr_sent < round.nr_tried)
		count_failure(delivery, &failure);
	round.nr_failed += round.nr_tried - nr_sent;
	round.spent_ns = clock_now_ns() - start_ns;
	return round;
}

/* Before compression, at most. */
static size_t bytes_of(const pending_vec *list)
{
	size_t bytes = 0;

	vec_for_each(pending, list)
		bytes += pending->part.max_bytes;
	return bytes;
}

static void set_refused_aside(struct delivery *delivery)
{
	while (delivery->batch.count && delivery->batch.items->was_refused &&
	       delivery->suspects.count < MAX_SUSPECTS &&
	       bytes_of(&delivery->suspects) < MAX_SUSPECT_BYTES) {
		bookmark_add(&delivery->bookmark, delivery->batch.items->part.index);
		vec_push(&delivery->suspects, delivery->batch.items[0]);
		vec_remove(&delivery->batch, 0);
	}
}

/*
 * Call when the server has accepted a profile, and so is working. Each profile that was set aside
 * and refused gets a strike; at MAX_STRIKES it is rejected, and its series noted.
 */
static void strike_refused_suspects(struct delivery *delivery)
{
	for (size_t i = delivery->suspects.count; i--;) {
		struct pending *suspect = &delivery->suspects.items[i];
		struct refused_series *known;

		if (!suspect->was_refused || ++suspect->nr_strikes < MAX_STRIKES)
			continue;
		if (delivery->refused_series.count == MAX_REFUSED_SERIES)
			map_free(&delivery->refused_series);
		known = map_insert(&delivery->refused_series, &suspect->part.series_hash, NULL);
		known->is_refused = true;
		log_rejection(delivery, suspect, "it keeps refusing this series, and takes others");
		settle(delivery, &delivery->suspects, i, PUSH_REJECTED);
	}
}

static bool has_next_interval(const struct delivery *delivery)
{
	return push_queue_status(delivery->queue).nr_waiting > 1;
}

/* The suspects go first, so that after an outage the order is kept. */
static void send_next(struct delivery *delivery)
{
	struct round round = send_round(delivery, &delivery->suspects);
	bool is_trouble;

	if (delivery->batch.count && round.nr_failed == round.nr_tried && !round.retry_after_ms) {
		round = send_round(delivery, &delivery->batch);
		if (round.nr_accepted)
			strike_refused_suspects(delivery);
		else if (delivery->pace.nr_waits >= WAITS_BEFORE_SUSPICION)
			set_refused_aside(delivery);
	}
	round.is_behind = has_next_interval(delivery);
	is_trouble = pace_note_round(&delivery->pace, &round);
	client_close_lanes_from(&delivery->client, delivery->pace.nr_lanes);
	if (is_trouble)
		rest(delivery, round.retry_after_ms);
}

/* Sends a round, or settles a part that is too old, or gives up. Some part must be pending. */
static void advance(struct delivery *delivery)
{
	uint64_t since_ns = push_queue_closing_since_ns(delivery->queue);
	pending_vec *oldest = delivery->suspects.count ? &delivery->suspects : &delivery->batch;

	if (since_ns != NEVER && clock_now_ns() > since_ns + LAST_REQUEST_S * NS_PER_S)
		delivery->has_given_up = true;
	else if (is_too_old(delivery, &oldest->items->stamp))
		settle(delivery, oldest, 0, PUSH_TOO_OLD);
	else
		send_next(delivery);
}

static bool wants_part(void *context, uint64_t index)
{
	const struct delivery *delivery = context;

	return !delivery->has_given_up && !bookmark_has(&delivery->bookmark, index);
}

static bool has_room_for(const struct delivery *delivery, const struct part *part)
{
	return delivery->batch.count < delivery->pace.nr_lanes &&
	       bytes_of(&delivery->batch) + part->max_bytes <= MAX_PART_BYTES &&
	       part->index < delivery->bookmark.first + BOOKMARK_WINDOW;
}

/* A part that has failed stays in the batch, and so shares its next round with new ones. */
static void take_part(void *context, struct part part)
{
	struct delivery *delivery = context;

	while (delivery->batch.count && !delivery->has_given_up && !has_room_for(delivery, &part))
		advance(delivery);
	vec_push(&delivery->batch, { part, delivery->stamp });
}

void delivery_begin(struct delivery *delivery, struct interval_stamp stamp)
{
	if (delivery->bookmark.number != stamp.number)
		delivery->bookmark = (struct bookmark){ stamp.number };
	delivery->stamp = stamp;
	delivery->outcome = PUSH_SENT;
	delivery->has_sent = false;
}

struct part_sink delivery_sink(struct delivery *delivery)
{
	return (struct part_sink){ delivery, wants_part, take_part };
}

void delivery_end(struct delivery *delivery)
{
	while (!delivery->has_given_up && (delivery->batch.count || (delivery->suspects.count &&
								     !has_next_interval(delivery))))
		advance(delivery);
	if (delivery->has_given_up)
		return;
	/*
	 * The bookmark is synced once an interval. So after a kill only the requests in flight are
	 * sent again, and after a power cut at most one interval.
	 */
	delivery->bookmark = (struct bookmark){ delivery->stamp.number + 1 };
	delivery_save_bookmark(delivery, delivery->has_sent);
	count_interval(delivery, delivery->stamp.number, delivery->outcome);
	push_queue_publish(delivery->queue, &delivery->status);
	if (has_next_interval(delivery))
		return;
	delivery->pace.busy_ns = 0;
	/* Only once the backlog is gone, or a server that throttles would fill the log. */
	if (delivery->warned_kinds && !delivery->pace.nr_waits) {
		log_line("Pushing to %s again; no interval waits", server_of(delivery));
		delivery->warned_kinds = 0;
	}
}

static void free_parts(pending_vec *list)
{
	vec_for_each(pending, list)
		part_free(&pending->part);
	vec_free(list);
}

void delivery_free(struct delivery *delivery)
{
	free_parts(&delivery->batch);
	free_parts(&delivery->suspects);
	map_free(&delivery->refused_series);
	string_pool_free(&delivery->logged_topics);
	free(delivery->bookmark_path);
	client_free(&delivery->client);
}
