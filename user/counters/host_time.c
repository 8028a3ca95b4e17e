#include "counters/host_time.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"

#define MAX_STAT_BYTES (16 << 20)

int host_time_read(struct host_time *ret)
{
	/* user, nice, system, idle, iowait, irq and softirq. A guest's time is in the first two. */
	static const bool is_idle[] = { false, false, false, true, true, false, false };
	uint64_t tick_ns = clock_proc_tick_ns();
	struct host_time time = { .at_ns = clock_now_ns() };
	scoped(vec_free) char_vec text = { 0 };
	int err = io_read_text(AT_FDCWD, "/proc/stat", MAX_STAT_BYTES, &text);
	char *at = err ? NULL : (char *)text_after(text.items, "cpu ");

	if (!at)
		return err ?: -EBADMSG;
	for (size_t i = 0; i < ARRAY_SIZE(is_idle); i++)
		*(is_idle[i] ? &time.idle_ns : &time.busy_ns) += strtoull(at, &at, 10) * tick_ns;
	for (; (at = strstr(at, "\ncpu")); at++)
		time.nr_cpus++;
	*ret = time;
	return 0;
}

/*
 * Ticks miss work that hides between them, and a starved VM loses some. So what was not idle is
 * the better measure, as long as it is known how many CPUs there were.
 */
uint64_t host_time_used_ns(const struct host_time *first, const struct host_time *last,
			   bool cpus_have_changed)
{
	uint64_t all_ns = (last->at_ns - first->at_ns) * last->nr_cpus;

	if (cpus_have_changed || first->nr_cpus != last->nr_cpus || last->idle_ns < first->idle_ns)
		return last->busy_ns - MIN(first->busy_ns, last->busy_ns);
	return all_ns - MIN(last->idle_ns - first->idle_ns, all_ns);
}
