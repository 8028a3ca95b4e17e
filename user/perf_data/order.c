#include "perf_data/order.h"

struct waiting_item {
	uint64_t time_ns;
	uint64_t serial; /* keeps those of one time as they came */
	void *item;
	size_t size;
};

void order_free(struct order *order)
{
	vec_for_each(waiting, &order->waiting)
		free(waiting->item);
	vec_free(&order->waiting);
}

static int compare_times(const void *a, const void *b)
{
	const struct waiting_item *x = a, *y = b;

	return COMPARE(x->time_ns, y->time_ns) ?: COMPARE(x->serial, y->serial);
}

/* Delivers the oldest, up to a time, or until so few bytes are left. */
static int release(struct order *order, uint64_t until_ns, size_t kept_bytes)
{
	size_t nr_kept = 0;
	int err = 0;

	vec_sort(&order->waiting, compare_times);
	vec_for_each(waiting, &order->waiting) {
		if (err || waiting->time_ns > until_ns || order->bytes <= kept_bytes) {
			order->waiting.items[nr_kept++] = *waiting;
			continue;
		}
		err = order->deliver(order->context, waiting->item);
		free(waiting->item);
		order->bytes -= waiting->size;
	}
	order->waiting.count = nr_kept;
	return err;
}

int order_add(struct order *order, uint64_t time_ns, void *item, size_t size)
{
	if (!time_ns) {
		scoped(free_p) void *taken = item;

		return order->deliver(order->context, taken);
	}
	size += sizeof(struct waiting_item);
	vec_push(&order->waiting, { time_ns, order->nr_added++, item, size });
	order->bytes += size;
	order->newest_ns = MAX(order->newest_ns, time_ns);
	return order->bytes > ORDER_MAX_BYTES ? release(order, UINT64_MAX, ORDER_MAX_BYTES / 2) : 0;
}

int order_end_round(struct order *order)
{
	uint64_t until_ns = order->newest_of_last_round_ns;

	order->newest_of_last_round_ns = order->newest_ns;
	return release(order, until_ns, 0);
}

int order_finish(struct order *order)
{
	return release(order, UINT64_MAX, 0);
}
