#include "push/pushers.h"

bool push_plan_has_server(const struct push_plan *plan)
{
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (*plan->urls[protocol].host)
			return true;
	return false;
}

struct push_settings push_plan_settings(const struct push_plan *plan, enum protocol protocol)
{
	struct push_settings settings = plan->shared;
	struct client_settings *client = &settings.client;

	settings.protocol = protocol;
	client->url = plan->urls[protocol];
	client->endpoint = &protocols[protocol].endpoint;
	if (protocol == PROTOCOL_PYROSCOPE)
		client->headers_path = NULL;
	else if (*plan->urls[PROTOCOL_PYROSCOPE].host)
		client->token_path = client->user = client->password_path = client->tenant = NULL;
	return settings;
}

static void tell_each(void *context, struct interval_stamp stamp)
{
	struct pushers *pushers = context;

	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (pushers->each[protocol])
			pusher_add(pushers->each[protocol], stamp);
}

int pushers_start(struct pushers *pushers, const struct push_plan *plan, struct store *store,
		  const char *directory, uint64_t interval_ms)
{
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++) {
		struct push_settings settings = push_plan_settings(plan, protocol);
		int err;

		if (!*plan->urls[protocol].host)
			continue;
		err = pusher_start(&settings, directory, interval_ms, &pushers->each[protocol]);
		if (err)
			return err;
	}
	store_observe(store, tell_each, pushers);
	return 0;
}

void pushers_close(struct pushers *pushers)
{
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (pushers->each[protocol])
			pusher_begin_closing(pushers->each[protocol]);
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (pushers->each[protocol])
			pusher_close(take(pushers->each[protocol]));
}
