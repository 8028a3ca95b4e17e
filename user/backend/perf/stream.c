/*
 * Each CPU has two rings. Changes have one of their own, since a flood of samples must not cost
 * one of them: a missed exec or mmap would give wrong names.
 */
#include "backend/perf/stream.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "backend/perf/ring.h"
#include "base/clock.h"
#include "kernel/cpu_events.h"
#include "kernel/cpus.h"
#include "kernel/version.h"

#define MAX_STACK_BYTES 65528 /* a record's size has 16 bits */
#define MIN_STACK_BYTES 8192
#define MIN_RING_BYTES (64 << 10)
#define USUAL_MIN_RING_BYTES (512 << 10)
#define WANTED_RING_MS 300 /* for how long a ring holds a busy CPU's samples */
#define LEAST_RING_MS 40
#define LEAST_SAMPLES_IN_RING 4
#define MIN_FLUSH_GAP_NS (100 * NS_PER_MS) /* a flush moves the agent to each full ring's CPU */
#define MAX_BYTES_BESIDE_STACK 2048	   /* of a sample: its registers and kernel frames */
#define MAX_CHANGE_BYTES (PATH_MAX + 128)

enum lane_kind {
	SAMPLES,
	CHANGES,
	NR_LANES
};

/* The events of one kind, and their rings. */
struct lane {
	struct cpu_events on_cpus; /* its attributes serve for threads too */
	VEC(int) on_threads;
	VEC(struct perf_ring) rings; /* by CPU */
	size_t ring_bytes;
	int epoll_fd;
};

struct perf_stream {
	struct lane lanes[NR_LANES];
	size_t nr_regs;
	uint64_t next_flush_ns;
	uint64_t cgroup_id_mask; /* leaves the inode number of its directory */
	byte_vec scratch;
};

static int attach(void *context, int fd, int cpu)
{
	struct lane *lane = context;
	struct perf_ring *ring;
	int err = 0;

	while (lane->rings.count <= (size_t)cpu)
		vec_push(&lane->rings, { 0 });
	ring = &lane->rings.items[cpu];
	if (!ring->page)
		err = perf_ring_open(ring, cpu, lane->ring_bytes, lane->epoll_fd);
	return err ?: perf_ring_attach(ring, fd);
}

/* An event that children inherit can have a ring only if it is tied to one CPU. */
static int open_on_threads(struct lane *lane, const pid_vec *threads)
{
	scoped(vec_free) u32_vec cpus = cpus_list(CPUS_PRESENT);
	int missing = -ESRCH;

	lane->on_cpus.attributes.inherit = true;
	vec_for_each(cpu, &cpus) {
		vec_for_each(thread, threads) {
			int fd = event_open(&lane->on_cpus.attributes, *thread, (int)*cpu, 0), err;

			if (fd == -ESRCH)
				continue;
			if (fd == -ENODEV || fd == -ENOENT ||
			    (fd == -EINVAL && lane->on_threads.count)) {
				missing = fd;
				break;
			}
			if (fd < 0)
				return fd;
			vec_push(&lane->on_threads, fd);
			err = attach(lane, fd, (int)*cpu);
			if (err)
				return err;
		}
	}
	return lane->on_threads.count ? 0 : missing;
}

static int open_lane(struct lane *lane, const struct perf_stream_settings *settings,
		     struct perf_event_attr attributes, size_t ring_bytes)
{
	attributes.use_clockid = true;
	attributes.clockid = CLOCK_MONOTONIC;
	*lane = (struct lane){ .on_cpus = { attributes, attach, lane, { 0 } },
			       .ring_bytes = MAX(ring_bytes, (size_t)getpagesize()),
			       .epoll_fd = settings->epoll_fd };
	return settings->threads ? open_on_threads(lane, settings->threads)
				 : cpu_events_open(&lane->on_cpus);
}

static void enable_lane(const struct lane *lane)
{
	cpu_events_enable(&lane->on_cpus);
	vec_for_each(fd, &lane->on_threads)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void close_events(struct lane *lane)
{
	vec_for_each(fd, &lane->on_threads)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	vec_for_each(fd, &lane->on_threads)
		close(*fd);
	vec_free(&lane->on_threads);
	cpu_events_close(&lane->on_cpus);
}

static void close_lanes(struct perf_stream *stream)
{
	for (struct lane *lane = stream->lanes; lane < stream->lanes + NR_LANES; lane++) {
		close_events(lane);
		vec_for_each(ring, &lane->rings)
			perf_ring_close(ring);
		vec_free(&lane->rings);
	}
}

/* Each sample takes all the room for a stack, however little it uses. */
static size_t stack_bytes_for(const struct perf_stream_settings *settings, size_t ring_bytes)
{
	size_t nr_samples =
		MAX(settings->frequency_hz * LEAST_RING_MS / 1000, LEAST_SAMPLES_IN_RING);

	return MIN(MAX(ring_bytes / nr_samples, MIN_STACK_BYTES), MAX_STACK_BYTES) & ~7UL;
}

static int open_lanes(struct perf_stream *stream, const struct perf_stream_settings *settings,
		      size_t ring_bytes, bool with_cgroup)
{
	struct perf_event_attr samples = event_attributes(&settings->event);
	struct perf_event_attr changes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(changes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.cgroup = with_cgroup,
		.sample_id_all = true,
	};

	samples.sample_period = settings->period;
	samples.sample_type = PERF_SAMPLE_FIELDS | (with_cgroup ? PERF_SAMPLE_CGROUP : 0);
	samples.sample_regs_user = settings->regs_mask;
	samples.sample_stack_user = stack_bytes_for(settings, ring_bytes);
	samples.exclude_callchain_user = true;
	samples.exclude_callchain_kernel = samples.exclude_kernel;
	samples.exclude_idle = !settings->wants_idle && event_is_clock(&settings->event);
	close_lanes(stream);
	return open_lane(&stream->lanes[SAMPLES], settings, samples, ring_bytes)
		       ?: open_lane(&stream->lanes[CHANGES], settings, changes,
				    MIN(ring_bytes / 4, USUAL_MIN_RING_BYTES));
}

static size_t wanted_ring_bytes(const struct perf_stream_settings *settings)
{
	scoped(vec_free) u32_vec cpus = cpus_list(CPUS_ONLINE);
	size_t wanted =
		settings->ring_bytes
			?: (size_t)settings->frequency_hz * MAX_STACK_BYTES * WANTED_RING_MS / 1000;
	size_t bytes = settings->ring_bytes ? MIN_RING_BYTES : USUAL_MIN_RING_BYTES;

	/* Only a clock keeps to its rate. */
	if (!event_is_clock(&settings->event) && !settings->ring_bytes)
		wanted *= 8;
	while (bytes < wanted &&
	       (settings->ring_bytes || 2 * bytes * cpus.count <= settings->max_bytes))
		bytes *= 2;
	return bytes;
}

int perf_stream_open(const struct perf_stream_settings *settings, struct perf_stream **ret)
{
	scoped(perf_stream_free_p) struct perf_stream *stream = mem_zalloc(sizeof(*stream));
	size_t ring_bytes = wanted_ring_bytes(settings);
	bool with_cgroup = true; /* from Linux 5.7 */
	int err;

	stream->nr_regs = __builtin_popcountll(settings->regs_mask);
	/* RHEL 8 has perf's cgroups, and until 8.8 a generation in the upper half of their IDs. */
	stream->cgroup_id_mask =
		kernel_version_is_before(kernel_version_running(), 5, 5) ? UINT32_MAX : UINT64_MAX;
	while ((err = open_lanes(stream, settings, ring_bytes, with_cgroup))) {
		if (err == -EINVAL && with_cgroup)
			with_cgroup = false;
		else if (err == -ENOMEM && ring_bytes > MIN_RING_BYTES)
			ring_bytes /= 2;
		else
			return err;
	}
	enable_lane(&stream->lanes[CHANGES]);
	*ret = take(stream);
	return 0;
}

void perf_stream_free(struct perf_stream *stream)
{
	if (!stream)
		return;
	close_lanes(stream);
	vec_free(&stream->scratch);
	free(stream);
}

size_t perf_stream_stack_bytes(const struct perf_stream *stream)
{
	return stream->lanes[SAMPLES].on_cpus.attributes.sample_stack_user;
}

size_t perf_stream_ring_bytes(const struct perf_stream *stream)
{
	size_t bytes = 0;

	for (enum lane_kind kind = 0; kind < NR_LANES; kind++)
		vec_for_each(ring, &stream->lanes[kind].rings)
			bytes += ring->size;
	return bytes;
}

void perf_stream_start(struct perf_stream *stream)
{
	enable_lane(&stream->lanes[SAMPLES]);
}

bool perf_stream_renew(struct perf_stream *stream)
{
	bool has_missed = cpu_events_renew(&stream->lanes[CHANGES].on_cpus);

	cpu_events_renew(&stream->lanes[SAMPLES].on_cpus);
	return has_missed;
}

/* A ring that has records, with the time of its next. */
struct front {
	struct perf_ring *ring;
	enum lane_kind kind;
	uint64_t time_ns;
};

static bool find_time(struct front *front)
{
	struct perf_event_header header;

	if (!perf_ring_header(front->ring, &header))
		return false;
	/* A loss happened before the record that brings the news of it. */
	if (header.type == PERF_RECORD_SAMPLE)
		front->time_ns = perf_ring_peek(front->ring, PERF_SAMPLE_TIME_WORD);
	else if (front->kind == CHANGES && header.type != PERF_RECORD_LOST)
		front->time_ns = perf_ring_peek(front->ring, header.size / sizeof(uint64_t) - 1);
	return true;
}

static void handle_change(struct perf_ring *ring, struct perf_change change,
			  const struct perf_handlers *handlers)
{
	bool may_have_dropped;

	handlers->on_change(handlers->context, &change);
	may_have_dropped = perf_ring_may_have_dropped(ring, MAX_CHANGE_BYTES);
	perf_ring_release(ring);
	if (!may_have_dropped)
		return;
	change = (struct perf_change){ CHANGE_MISSED, .time_ns = clock_now_ns() };
	handlers->on_change(handlers->context, &change);
}

static void handle_next(struct perf_stream *stream, const struct front *front,
			const struct perf_handlers *handlers)
{
	const struct perf_event_header *record = perf_ring_take(front->ring, &stream->scratch);
	bool has_cgroup =
		stream->lanes[SAMPLES].on_cpus.attributes.sample_type & PERF_SAMPLE_CGROUP;
	struct perf_sample sample;

	if (front->kind == CHANGES) {
		struct perf_change change = perf_read_change(record);

		change.cgroup_id &= stream->cgroup_id_mask;
		handle_change(front->ring, change, handlers);
		return;
	}
	if (record->type == PERF_RECORD_LOST) {
		handlers->on_loss(handlers->context, ((const uint64_t *)record)[2]);
	} else if (record->type == PERF_RECORD_SAMPLE) {
		if (perf_read_sample(record, stream->nr_regs, has_cgroup, &sample)) {
			sample.cgroup_id &= stream->cgroup_id_mask;
			handlers->on_sample(handlers->context, &sample);
		} else {
			handlers->on_loss(handlers->context, 1);
		}
	}
	front->ring->may_owe_losses |= !perf_ring_has_room(
		front->ring, perf_stream_stack_bytes(stream) + MAX_BYTES_BESIDE_STACK);
	perf_ring_release(front->ring);
}

/*
 * Whatever led up to a record from before the horizon was written before that record, and so is
 * in the rings when they are looked at afterwards. Later records wait for the next call.
 */
static uint64_t read_to_horizon(struct perf_stream *stream, const struct perf_handlers *handlers)
{
	scoped(vec_free) VEC(struct front) fronts = { 0 };
	uint64_t horizon_ns = clock_now_ns();

	for (enum lane_kind kind = 0; kind < NR_LANES; kind++) {
		vec_for_each(ring, &stream->lanes[kind].rings) {
			struct front front = { ring, kind, 0 };

			perf_ring_look(ring);
			if (find_time(&front))
				vec_push(&fronts, front);
		}
	}
	while (fronts.count) {
		struct front *earliest = fronts.items;

		vec_for_each(front, &fronts)
			if (front->time_ns < earliest->time_ns)
				earliest = front;
		if (earliest->time_ns > horizon_ns)
			break;
		handle_next(stream, earliest, handlers);
		if (!find_time(earliest))
			*earliest = fronts.items[--fronts.count];
	}
	return horizon_ns;
}

/*
 * The kernel tells of lost samples only with the next record that fits. That may come in the next
 * interval, or on an idle CPU much later. So a ring that was full is made to tell at once.
 */
uint64_t perf_stream_read(struct perf_stream *stream, const struct perf_handlers *handlers)
{
	uint64_t horizon_ns = read_to_horizon(stream, handlers);
	bool has_flushed = false;

	if (horizon_ns < stream->next_flush_ns)
		return horizon_ns;
	vec_for_each(ring, &stream->lanes[SAMPLES].rings) {
		if (!ring->may_owe_losses)
			continue;
		perf_ring_flush_losses(ring);
		has_flushed = true;
	}
	if (!has_flushed)
		return horizon_ns;
	stream->next_flush_ns = clock_now_ns() + MIN_FLUSH_GAP_NS;
	return read_to_horizon(stream, handlers);
}

void perf_stream_stop(struct perf_stream *stream, const struct perf_handlers *handlers)
{
	close_events(&stream->lanes[SAMPLES]);
	perf_stream_read(stream, handlers);
	vec_for_each(ring, &stream->lanes[SAMPLES].rings)
		if (ring->page && ring->head)
			perf_ring_flush_losses(ring);
	read_to_horizon(stream, handlers);
}
