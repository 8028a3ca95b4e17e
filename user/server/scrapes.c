#include "server/scrapes.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "format/pprof/writer.h"
#include "server/connections.h"
#include "server/scrape_request.h"
#include "server/window.h"

#define MAX_SCRAPES 16
/* The least time between two looks at the open interval, since each has new stacks to name. */
#define MIN_PEEK_GAP_NS (50 * NS_PER_MS)
#define NAMING_MS (10 * MS_PER_S)

enum stage {
	WAITING,
	GATHERING,
	DONE
};

struct scrape {
	struct scrapes *all;
	struct scrape_request parameters;
	struct evhttp_request *request;
	struct connection *connection;
	enum stage stage;
	uint64_t start_ns;
	struct window window;
};

struct scrapes {
	struct server *server;
	struct sampler *sampler;
	size_t max_nodes;
	struct recording (*peek)(struct sampler *sampler);
	uint64_t next_peek_ns;
	int arrival_fd;
	int done_fd;
	struct event *done_event;
	/* For the list, and those on it. Never held while the sampler runs. */
	pthread_mutex_t lock;
	VEC(struct scrape *) list;
};

static void scrape_free(struct scrape *scrape)
{
	window_free(&scrape->window);
	scrape_request_free(&scrape->parameters);
	free(scrape);
}
DEFINE_CLEANUP(struct scrape *, scrape_free)

/* In the daemon's loop. */

static uint64_t due_ns_of(const struct scrape *scrape)
{
	if (scrape->stage == GATHERING)
		return scrape->start_ns + scrape->parameters.seconds * NS_PER_S;
	return scrape->stage == WAITING ? 0 : NEVER;
}

static uint64_t next_due_ns(struct scrapes *all)
{
	uint64_t due_ns = NEVER;

	pthread_mutex_lock(&all->lock);
	vec_for_each(scrape, &all->list)
		due_ns = MIN(due_ns, due_ns_of(*scrape));
	pthread_mutex_unlock(&all->lock);
	return MAX(due_ns, all->next_peek_ns);
}

static void gather(struct scrapes *all, struct scrape *scrape, const struct recording *interval)
{
	size_t nr_nodes = 0;

	vec_for_each(each, &all->list)
		if ((*each)->stage != WAITING)
			nr_nodes += (*each)->window.result.profile->nodes.count;
	window_add(&scrape->window, interval, all->max_nodes - MIN(all->max_nodes, nr_nodes));
}

static void advance(struct scrape *scrape, const struct recording *so_far, uint64_t now_ns)
{
	struct accounting *accounting = &scrape->window.result.accounting;

	if (scrape->stage == WAITING) {
		window_begin(&scrape->window, so_far);
		scrape->start_ns = now_ns;
		scrape->stage = GATHERING;
		return;
	}
	gather(scrape->all, scrape, so_far);
	accounting->start_wall_ns = clock_to_wall_ns(scrape->start_ns);
	accounting->duration_ns = now_ns - scrape->start_ns;
	scrape->stage = DONE;
	eventfd_write(scrape->all->done_fd, 1);
}

uint64_t scrapes_run(struct scrapes *all)
{
	uint64_t due_ns = next_due_ns(all), now_ns = clock_now_ns();
	struct recording so_far;

	if (now_ns < due_ns)
		return due_ns;
	so_far = all->peek(all->sampler);
	pthread_mutex_lock(&all->lock);
	/* A scrape that arrived during the peek may begin with it, slightly before its request. */
	vec_for_each(scrape, &all->list)
		if (due_ns_of(*scrape) <= now_ns)
			advance(*scrape, &so_far, now_ns);
	pthread_mutex_unlock(&all->lock);
	accounting_free(&so_far.accounting);
	all->next_peek_ns = now_ns + MIN_PEEK_GAP_NS;
	return now_ns;
}

void scrapes_add_interval(struct scrapes *all, const struct recording *interval)
{
	pthread_mutex_lock(&all->lock);
	vec_for_each(scrape, &all->list)
		if ((*scrape)->stage == GATHERING)
			gather(all, *scrape, interval);
	pthread_mutex_unlock(&all->lock);
}

/* In the server's thread. */

/* Takes one off the list: `wanted`, or with NULL any that is done. NULL if there is none. */
static struct scrape *take_off(struct scrapes *all, const struct scrape *wanted)
{
	struct scrape *found = NULL;

	pthread_mutex_lock(&all->lock);
	for (size_t i = 0; i < all->list.count && !found; i++) {
		if (wanted ? all->list.items[i] == wanted : all->list.items[i]->stage == DONE) {
			found = all->list.items[i];
			vec_remove(&all->list, i);
		}
	}
	pthread_mutex_unlock(&all->lock);
	return found;
}

static void on_client_gone(void *context)
{
	struct scrape *scrape = context;

	take_off(scrape->all, scrape);
	scrape_free(scrape);
}

static int append(void *buffer, const void *data, size_t size)
{
	if (evbuffer_add(buffer, data, size))
		mem_exhausted();
	return 0;
}

static void answer(struct scrape *scrape)
{
	struct evhttp_request *request = scrape->request;
	scoped(output_free_p) struct output *output =
		output_to_sink(append, evhttp_request_get_output_buffer(request));

	connection_release(scrape->connection);
	if (selection_is_ambiguous(&scrape->window.selection)) {
		answer_text(request, HTTP_BADREQUEST,
			    "that begins more than one container's ID; give more of it");
		return;
	}
	pprof_write_scrape(&scrape->window.result, output);
	output_commit(output);
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Disposition",
			  "attachment; filename=\"profile.pb.gz\"");
	answer_with_buffer(request, HTTP_OK, "application/octet-stream");
}

static void on_done(evutil_socket_t fd, short events, void *all)
{
	eventfd_read(fd, &(eventfd_t){ 0 });
	for (struct scrape *scrape; (scrape = take_off(all, NULL)); scrape_free(scrape))
		answer(scrape);
}

static bool enlist(struct scrapes *all, struct scrape *scrape)
{
	bool has_room;

	pthread_mutex_lock(&all->lock);
	has_room = all->list.count < MAX_SCRAPES;
	if (has_room)
		vec_push(&all->list, scrape);
	pthread_mutex_unlock(&all->lock);
	return has_room;
}

static void on_request(struct evhttp_request *request, void *context)
{
	const char *fields = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	scoped(scrape_free_p) struct scrape *scrape = mem_zalloc(sizeof(*scrape));
	struct scrapes *all = context;
	int err = scrape_request_parse(fields ?: "", &scrape->parameters);

	scrape->all = all;
	scrape->request = request;
	scrape->window.selection = scrape->parameters.selection;
	scrape->parameters.selection = (struct selection){ 0 };
	if (err) {
		answer_text(request, HTTP_BADREQUEST, scrape->parameters.problem);
	} else if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
		answer_with_buffer(request, HTTP_OK, "application/octet-stream");
	} else if (!enlist(all, scrape)) {
		evhttp_add_header(evhttp_request_get_output_headers(request), "Retry-After", "1");
		answer_text(request, HTTP_SERVUNAVAIL,
			    "too many profiles are being taken; try again when one has ended");
	} else {
		scrape->connection = connections_hold(
			server_connections(all->server), request,
			scrape->parameters.seconds * MS_PER_S + NAMING_MS, on_client_gone, scrape);
		scrape = NULL;
		eventfd_write(all->arrival_fd, 1);
	}
}

/* The list is empty, since the connections have closed. */
static void scrapes_free(void *context)
{
	struct scrapes *all = context;

	if (all->done_event)
		event_free(all->done_event);
	close_p(&all->arrival_fd);
	close_p(&all->done_fd);
	vec_free(&all->list);
	free(all);
}

static int add_route(struct server *server, const char *route, struct sampler *sampler,
		     struct recording (*peek)(struct sampler *sampler), size_t max_nodes,
		     struct scrapes **ret)
{
	struct scrapes *all = mem_zalloc(sizeof(*all));
	/* Each write wakes the loop once, so it is never read. */
	struct epoll_event wake = { EPOLLIN | EPOLLET };

	*all = (struct scrapes){ server,
				 sampler,
				 max_nodes,
				 peek,
				 .arrival_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	pthread_mutex_init(&all->lock, NULL);
	server_own(server, all, scrapes_free);
	if (all->done_fd >= 0)
		all->done_event = event_new(server_base(server), all->done_fd, EV_READ | EV_PERSIST,
					    on_done, all);
	if (!all->done_event || event_add(all->done_event, NULL) ||
	    epoll_ctl(sampler_fd(sampler), EPOLL_CTL_ADD, all->arrival_fd, &wake))
		return log_failure(-EMFILE, "cannot start the server; check `ulimit -n`");
	server_add_route(server, route, on_request, all);
	*ret = all;
	return 0;
}

int scrapes_add(struct server *server, struct sampler *sampler, size_t max_nodes,
		struct scrapes **ret)
{
	return add_route(server, PPROF_ROUTE, sampler, sampler_peek, max_nodes, ret);
}

int scrapes_add_wall(struct server *server, struct sampler *sampler, size_t max_nodes,
		     struct scrapes **ret)
{
	return add_route(server, PPROF_WALL_ROUTE, sampler, sampler_peek_wall, max_nodes, ret);
}

static void on_missing_wall(struct evhttp_request *request, void *context)
{
	answer_text(request, HTTP_NOTFOUND,
		    "this daemon keeps no wall-clock profile; start it with --wall-frequency 1");
}

void scrapes_refuse_wall(struct server *server)
{
	server_add_route(server, PPROF_WALL_ROUTE, on_missing_wall, NULL);
}
