#include "push/pushers.h"

bool push_plan_has_server(const struct push_plan *plan)
{
	for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
		if (*plan->urls[protocol].host)
			return true;
	return false;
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
		struct push_settings settings = plan->shared;
		int err;

		if (!*plan->urls[protocol].host)
			continue;
		settings.protocol = protocol;
		settings.client.url = plan->urls[protocol];
		settings.client.endpoint = &protocols[protocol].endpoint;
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
