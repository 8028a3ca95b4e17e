#include "counters/availability.h"

#include <errno.h>

#include "base/text_append.h"
#include "kernel/diagnosis.h"
#include "kernel/event_probe.h"

#define MAX_NAMED 6

static bool kernel_is_forbidden(void)
{
	struct event clock = event_cpu_clock();
	struct perf_event_attr attributes = event_attributes(&clock);
	scoped(close_p) int fd = event_open(&attributes, 0, -1, 0);

	return fd == -EACCES;
}

int availability_of(const struct event *event)
{
	struct event clock = event_cpu_clock();
	bool is_user_only = !event->exclude_kernel && kernel_is_forbidden();
	int err = event_probe(event);

	if (err == -ENODATA)
		return STUCK_AT_ZERO;
	if (event_is_missing(err) || err == -ENODEV)
		return event_probe(&clock) ?: event_is_hardware(event) ? MISSING : KERNEL_TOO_OLD;
	if (is_user_only && (event->exclude_user || event_is_only_in_kernel(event)))
		return event_probe(&clock) ?: KERNEL_FORBIDDEN;
	if (err)
		return err;
	return is_user_only ? AVAILABLE_USER_ONLY : AVAILABLE;
}

/* Such as "a, b or c". NULL for none. */
static char *list_names(enum availability availability, const event_vec *events, const int *found)
{
	scoped(vec_free) VEC(const char *) names = { 0 };
	char_vec list = { 0 };

	for (size_t i = 0; i < events->count; i++)
		if (found[i] == (int)availability)
			vec_push(&names, events->items[i].name);
	for (size_t i = 0; i < names.count; i++) {
		size_t left = names.count - i;

		if (i == MAX_NAMED && left > 1) {
			text_append(&list, " or %zu more", left);
			break;
		}
		text_append(&list, "%s%s", !i ? "" : left > 1 ? ", " : " or ", names.items[i]);
	}
	return list.items;
}

static char *explain_missing(const char *names)
{
	struct fault fault;

	diagnose_missing_event(names, &fault);
	return mem_format(
		"%s; %s%s", fault.cause, fault.remedy,
		strstr(fault.remedy, "-clock") ? "" : "; task-clock measures CPU time anywhere");
}

char *availability_explain(enum availability availability, const event_vec *events,
			   const int *found)
{
	scoped(free_p) char *names = list_names(availability, events, found);
	const char *to_count_kernel = "run as root, or after `sysctl kernel.perf_event_paranoid=1`";

	if (!names)
		return NULL;
	switch (availability) {
	case AVAILABLE_USER_ONLY:
		return mem_format(
			":u marks counts of user code alone; to add the kernel's part, %s",
			to_count_kernel);
	case MISSING:
		return explain_missing(names);
	case KERNEL_TOO_OLD:
		return mem_format("this kernel is too old to count %s; see `agent list events`",
				  names);
	case STUCK_AT_ZERO:
		return mem_format(
			"no count of %s: the counter opens but stays at zero, as under some hypervisors; task-clock measures CPU time anywhere",
			names);
	case KERNEL_FORBIDDEN:
		return mem_format("no count of %s, which happen in the kernel; %s", names,
				  to_count_kernel);
	default:
		return NULL;
	}
}
