#include "server/metrics.h"

#include <event2/buffer.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "workers/own_usage.h"

#define STALLED_NS (120 * NS_PER_S) /* longer than any wait for a worker */
#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_init(struct metrics *metrics, const struct limits *limits, struct store *store,
		  const struct pushers *pushers, const struct pushers *wall_pushers)
{
	*metrics =
		(struct metrics){ limits,	store,		 pushers,
				  wall_pushers, clock_wall_ns(), .published_ns = clock_now_ns() };
	pthread_mutex_init(&metrics->lock, NULL);
	sampler_list_reasons(&metrics->closed);
}

void metrics_free(struct metrics *metrics)
{
	accounting_free(&metrics->closed);
}

void metrics_publish(struct metrics *metrics, const struct sampler *sampler)
{
	uint64_t nr_taken = sampler_progress(sampler).samples;
	struct sampler_use use = sampler_use(sampler);

	pthread_mutex_lock(&metrics->lock);
	metrics->nr_taken = nr_taken;
	metrics->use = use;
	metrics->published_ns = clock_now_ns();
	pthread_mutex_unlock(&metrics->lock);
}

void metrics_add_interval(struct metrics *metrics, const struct accounting *accounting)
{
	struct accounting *closed = &metrics->closed;

	pthread_mutex_lock(&metrics->lock);
	closed->samples += accounting->samples;
	closed->written += accounting->written;
	closed->kernel_only += accounting->kernel_only;
	closed->silent += accounting->silent;
	accounting_add_reasons(&closed->lost, &accounting->lost);
	accounting_add_reasons(&closed->incomplete, &accounting->incomplete);
	pthread_mutex_unlock(&metrics->lock);
}

static void put_heading(struct evbuffer *out, const char *name, const char *help)
{
	evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
			    text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put(struct evbuffer *out, const char *name, const char *help, double value)
{
	put_heading(out, name, help);
	evbuffer_add_printf(out, "%s %.15g\n", name, value);
}

struct labelled {
	const char *label;
	double value;
};

static void put_labelled(struct evbuffer *out, const char *name, const char *help, const char *key,
			 const struct labelled *values, size_t count)
{
	put_heading(out, name, help);
	for (size_t i = 0; i < count; i++)
		evbuffer_add_printf(out, "%s{%s=\"%s\"} %.15g\n", name, key, values[i].label,
				    values[i].value);
}

#define PUT_LABELLED(out, name, help, key, ...)                                \
	put_labelled(out, name, help, key, (struct labelled[]){ __VA_ARGS__ }, \
		     ARRAY_SIZE(((struct labelled[]){ __VA_ARGS__ })))

static void put_reasons(struct evbuffer *out, const char *name, const char *help,
			const reason_count_vec *counts)
{
	put_heading(out, name, help);
	vec_for_each(count, counts)
		evbuffer_add_printf(out, "%s{reason=\"%s\"} %" PRIu64 "\n", name, count->reason,
				    count->samples);
}

static void put_samples(struct evbuffer *out, const struct metrics *metrics)
{
	const struct accounting *closed = &metrics->closed;
	uint64_t nr_taken = MAX(metrics->nr_taken, closed->samples);

	put(out, "stackfold_samples_total", "Samples taken: the written, the lost and the open.",
	    (double)nr_taken);
	put(out, "stackfold_samples_open", "Samples of the interval that has not ended.",
	    (double)(nr_taken - closed->samples));
	put(out, "stackfold_samples_written_total",
	    "Samples in the stacks of intervals that have ended.", (double)closed->written);
	put_reasons(out, "stackfold_samples_lost_total", "Samples that are in no stack.",
		    &closed->lost);
	put_reasons(out, "stackfold_samples_incomplete_total",
		    "Written samples that lack their outer frames.", &closed->incomplete);
	put(out, "stackfold_samples_kernel_only_total", "Written samples that have no user stack.",
	    (double)closed->kernel_only);
	put(out, "stackfold_samples_silent_total", "Samples that sent nothing to user space.",
	    (double)closed->silent);
}

static void put_tables(struct evbuffer *out, const struct sampler_use *use,
		       const struct limits *limits)
{
	PUT_LABELLED(out, "stackfold_table_entries", "Entries in each table.", "table",
		     { "stacks", (double)use->stacks }, { "files", (double)use->files },
		     { "cgroups", (double)use->cgroups },
		     { "profile", (double)use->profile_nodes });
	PUT_LABELLED(out, "stackfold_table_limit_entries", "Entries at which each table is full.",
		     "table", { "stacks", (double)limits->stacks },
		     { "files", (double)limits->files }, { "cgroups", (double)limits->cgroups },
		     { "profile", (double)limits->profile_nodes });
	PUT_LABELLED(out, "stackfold_table_bytes", "Bytes of unwind tables and of names.", "table",
		     { "tables", (double)use->table_bytes }, { "names", (double)use->name_bytes });
	PUT_LABELLED(out, "stackfold_table_limit_bytes", "Bytes at which those are evicted.",
		     "table", { "tables", (double)limits->table_bytes },
		     { "names", (double)limits->name_bytes });
}

static void put_reach(struct evbuffer *out, struct reach reach)
{
	uint64_t now_ms = clock_wall_ns() / NS_PER_MS;

	put(out, "stackfold_history_reach_seconds", "How long ago the oldest interval began.",
	    reach.start_ms ? (double)(now_ms - MIN(now_ms, reach.start_ms)) / 1000 : 0);
	put(out, "stackfold_history_retain_seconds", "What --retain asks for.",
	    (double)reach.retention.max_age_ms / 1000);
	put(out, "stackfold_history_capacity_seconds",
	    "What --max-disk will hold, or 0 until it has been reached.",
	    (double)reach.capacity_ms / 1000);
	put(out, "stackfold_history_falls_short", "1 if --max-disk will not hold --retain.",
	    reach_falls_short(&reach));
	put(out, "stackfold_history_packs", "Files that are packs.", (double)reach.nr_packs);
	put(out, "stackfold_history_packed_bytes", "Their size.", (double)reach.packed_bytes);
}

static void put_packing(struct evbuffer *out, struct packing_counts counts)
{
	put(out, "stackfold_intervals_packed_total", "Intervals that were put into packs.",
	    (double)counts.nr_packed);
	put(out, "stackfold_packing_failures_total", "Packs that could not be made or written.",
	    (double)counts.nr_failures);
	put(out, "stackfold_packing_cpu_seconds_total",
	    "The part of the agent's CPU time that it took.", (double)counts.cpu_ns / NS_PER_S);
}

static void put_history(struct evbuffer *out, struct store_status status)
{
	put(out, "stackfold_history_files", "Loose intervals and packs on disk.",
	    (double)status.nr_files);
	put(out, "stackfold_history_bytes", "Their size.", (double)status.disk_bytes);
	put(out, "stackfold_intervals_written_total", "Intervals written to disk.",
	    (double)status.nr_written);
	put(out, "stackfold_intervals_deleted_total",
	    "Intervals deleted for their age or for room.", (double)status.nr_deleted);
	put(out, "stackfold_write_failures_total", "Attempts to write an interval that failed.",
	    (double)status.nr_failures);
	put(out, "stackfold_backlog_intervals", "Intervals that wait in memory to be written.",
	    (double)status.nr_waiting);
	put(out, "stackfold_backlog_bytes", "Their size.", (double)status.waiting_bytes);
	put(out, "stackfold_intervals_dropped_total", "Intervals dropped from a full backlog.",
	    (double)status.nr_dropped);
	put(out, "stackfold_samples_dropped_total", "The samples of those.",
	    (double)status.dropped_samples);
	put_reach(out, status.reach);
	put_packing(out, status.packing);
}

static void put_outcomes(struct evbuffer *out, const char *name, const char *help,
			 const uint64_t counts[NR_PUSH_OUTCOMES])
{
	PUT_LABELLED(out, name, help, "outcome", { "sent", (double)counts[PUSH_SENT] },
		     { "rejected", (double)counts[PUSH_REJECTED] },
		     { "too_old", (double)counts[PUSH_TOO_OLD] },
		     { "unreadable", (double)counts[PUSH_UNREADABLE] });
}

struct metric_name {
	char text[64];
};

static struct metric_name push_metric(const char *prefix, const char *ending)
{
	struct metric_name name;

	snprintf(name.text, sizeof(name.text), "%s_%s", prefix, ending);
	return name;
}

static void put_push(struct evbuffer *out, const char *prefix, struct push_status status)
{
	static const char *const reasons[NR_FAILURE_KINDS] = {
		[FAILURE_DNS] = "dns",
		[FAILURE_CONNECTION] = "connection",
		[FAILURE_PROXY] = "proxy",
		[FAILURE_TLS] = "tls",
		[FAILURE_TIMEOUT] = "timeout",
		[FAILURE_BAD_REPLY] = "bad_reply",
		[FAILURE_CREDENTIALS] = "credentials",
		[FAILURE_THROTTLED] = "throttled",
		[FAILURE_SERVER] = "server",
		[FAILURE_HISTORY] = "history",
	};
	struct labelled failures[NR_FAILURE_KINDS];

	for (size_t kind = 0; kind < NR_FAILURE_KINDS; kind++)
		failures[kind] = (struct labelled){ reasons[kind], (double)status.failures[kind] };
	put_outcomes(out, push_metric(prefix, "samples_total").text,
		     "Samples that no longer wait to be pushed.", status.samples);
	put_outcomes(out, push_metric(prefix, "intervals_total").text,
		     "Intervals that no longer wait; sent only if all of one was.",
		     status.intervals);
	PUT_LABELLED(out, push_metric(prefix, "profiles_total").text,
		     "Profiles that the server has judged.", "outcome",
		     { "sent", (double)status.nr_profiles_sent },
		     { "rejected", (double)status.nr_profiles_rejected });
	put(out, push_metric(prefix, "bytes_total").text, "The size of those that it accepted.",
	    (double)status.sent_bytes);
	put_labelled(out, push_metric(prefix, "failures_total").text,
		     "Attempts that failed, and are repeated.", "reason", failures,
		     NR_FAILURE_KINDS);
	put(out, push_metric(prefix, "backlog_intervals").text,
	    "Intervals on disk that wait to be pushed.", (double)status.nr_waiting);
	put(out, push_metric(prefix, "last_success_time_seconds").text,
	    "When a profile was last accepted, since 1970; or 0.",
	    (double)status.last_success_wall_ns / NS_PER_S);
}

static void put_pushers(struct evbuffer *out, const struct pushers *pushers, const char *kind)
{
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++) {
		scoped(free_p) char *prefix =
			mem_format("%s%s", protocols[protocol].metrics_prefix, kind);

		if (pushers->each[protocol])
			put_push(out, prefix, pusher_status(pushers->each[protocol]));
	}
}

static void put_own_use(struct evbuffer *out, struct metrics *metrics,
			const struct sampler_use *use)
{
	struct own_usage own = own_usage_read();

	/* A worker that has died but is not yet reaped is in neither sum. */
	metrics->worker_cpu_ns = MAX(metrics->worker_cpu_ns, own.worker_cpu_ns);
	PUT_LABELLED(out, "stackfold_cpu_seconds_total", "CPU time of the agent's processes.",
		     "part", { "agent", (double)own.cpu_ns / NS_PER_S },
		     { "workers", (double)metrics->worker_cpu_ns / NS_PER_S });
	PUT_LABELLED(out, "stackfold_memory_bytes", "Memory in use.", "part",
		     { "heap", (double)use->heap_bytes }, { "names", (double)use->name_bytes },
		     { "maps", (double)use->kernel_bytes },
		     { "workers", (double)own.worker_heap_bytes });
	put(out, "stackfold_memory_limit_bytes", "The budget of --max-memory.",
	    (double)metrics->limits->memory_bytes);
	put(out, "stackfold_memory_evictions_total",
	    "Times that caches were evicted to keep to it.", (double)use->nr_over_budget);
	put(out, "stackfold_open_fds", "Descriptors that the agent has open.", (double)own.nr_fds);
	put(out, "stackfold_start_time_seconds", "When the daemon started, since 1970.",
	    (double)metrics->started_wall_ns / NS_PER_S);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct evbuffer *out = evhttp_request_get_output_buffer(request);
	struct metrics *metrics = context;
	struct sampler_use use;

	pthread_mutex_lock(&metrics->lock);
	put_samples(out, metrics);
	use = metrics->use;
	pthread_mutex_unlock(&metrics->lock);
	put_tables(out, &use, metrics->limits);
	put_history(out, store_status(metrics->store));
	put_pushers(out, metrics->pushers, "");
	put_pushers(out, metrics->wall_pushers, "_wall");
	put_own_use(out, metrics, &use);
	answer_with_buffer(request, HTTP_OK, CONTENT_TYPE);
}

/* A full disk is no reason for a restart, which would lose the backlog. */
static void on_health(struct evhttp_request *request, void *context)
{
	struct metrics *metrics = context;
	bool has_stalled;

	pthread_mutex_lock(&metrics->lock);
	has_stalled = clock_now_ns() > metrics->published_ns + STALLED_NS;
	pthread_mutex_unlock(&metrics->lock);
	answer_text(request, has_stalled ? HTTP_SERVUNAVAIL : HTTP_OK,
		    has_stalled ? "sampling has stalled" : "ok");
}

void metrics_add_routes(struct metrics *metrics, struct server *server)
{
	server_add_open_route(server, "/metrics", on_metrics, metrics);
	server_add_open_route(server, "/healthz", on_health, metrics);
}
