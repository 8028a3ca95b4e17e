#include "http/resolve.h"

#include <event2/dns.h>
#include <event2/event.h>

#include "base/clock.h"

struct lookup {
	address_vec *addresses;
	struct evdns_getaddrinfo_request *request;
	bool has_ended;
	int error;
};

DEFINE_CLEANUP(struct event_base *, event_base_free)
DEFINE_CLEANUP(struct event *, event_free)

static void on_answer(int error, struct evutil_addrinfo *list, void *context)
{
	struct lookup *lookup = context;

	for (const struct evutil_addrinfo *each = list;
	     each && lookup->addresses->count < MAX_ADDRESSES; each = each->ai_next) {
		struct socket_address address = { .size = each->ai_addrlen };

		memcpy(&address.socket, each->ai_addr, each->ai_addrlen);
		vec_push(lookup->addresses, address);
	}
	if (list)
		evutil_freeaddrinfo(list);
	lookup->has_ended = true;
	lookup->error = error;
}

static void on_deadline(evutil_socket_t fd, short events, void *context)
{
	struct lookup *lookup = context;

	if (!lookup->has_ended)
		evdns_getaddrinfo_cancel(lookup->request);
}

static void ignore_message(int is_warning, const char *message)
{
}

static int look_up(struct event_base *base, const char *host, const char *port,
		   uint64_t deadline_ns, struct lookup *lookup)
{
	const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM,
					       .ai_protocol = IPPROTO_TCP };
	scoped(event_free_p) struct event *deadline = evtimer_new(base, on_deadline, lookup);
	struct evdns_base *dns = deadline ? evdns_base_new(base, 0) : NULL;
	struct timeval left = clock_timeval_of_ms(clock_ms_until(deadline_ns));

	if (!dns)
		return -ENOMEM;
	evdns_set_log_fn(ignore_message);
	/* Some servers do not echo a name's case, and glibc never asks them to. */
	evdns_base_set_option(dns, "randomize-case:", "0");
	/* If that file is missing, the defaults and /etc/hosts still hold. */
	evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	evtimer_add(deadline, &left);
	lookup->request = evdns_getaddrinfo(dns, host, port, &hints, on_answer, lookup);
	while (!lookup->has_ended && event_base_loop(base, EVLOOP_ONCE) == 0)
		;
	/* A query that was cancelled is freed in one more turn. */
	event_base_loop(base, EVLOOP_NONBLOCK);
	evdns_base_free(dns, false);
	return 0;
}

int resolve(const char *host, uint16_t port, uint64_t deadline_ns, address_vec *addresses,
	    struct failure *failure)
{
	scoped(event_base_free_p) struct event_base *base = event_base_new();
	scoped(free_p) char *port_text = mem_format("%u", port);
	struct lookup lookup = { addresses };

	if (!base || look_up(base, host, port_text, deadline_ns, &lookup))
		return failure_set(failure, FAILURE_DNS, "cannot look up %s; check `ulimit -n`",
				   host);
	if (addresses->count)
		return 0;
	return failure_set(failure, FAILURE_DNS,
			   "cannot find %s: %s; check the name, and /etc/resolv.conf", host,
			   lookup.error == EVUTIL_EAI_CANCEL ? "no name server answers"
			   : lookup.error == EVUTIL_EAI_NONAME
				   ? "there is no such host"
				   : "the name server gives no address");
}
