#include "perf_data/header.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "kernel/event.h"

#define MISC_BUILD_ID_HAS_SIZE (1 << 15)

struct event_id {
	uint64_t id;
	uint32_t event;
};

void header_init(struct header *header)
{
	*header = (struct header){ .events_by_id = MAP_OF(struct event_id, id) };
	string_pool_init(&header->paths);
}

void header_free(struct header *header)
{
	vec_free(&header->events);
	map_free(&header->events_by_id);
	string_pool_free(&header->paths);
	vec_free(&header->build_ids);
}

/* For a recording that was never finished, and so has no names. */
static void name_by_number(struct recorded_event *event)
{
	scoped(vec_free) event_vec generic = event_list();
	const struct perf_event_attr *attr = &event->attr;
	const char *modifier = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";

	snprintf(event->name, sizeof(event->name), "event-%u-0x%" PRIx64, attr->type,
		 (uint64_t)attr->config);
	vec_for_each(known, &generic)
		if (known->type == attr->type && known->config == attr->config)
			snprintf(event->name, sizeof(event->name), "%s%s", known->name, modifier);
}

bool header_add_event(struct header *header, struct cursor attr, struct cursor ids)
{
	struct recorded_event event = { 0 };

	if (header->events.count == HEADER_MAX_EVENTS ||
	    header->events_by_id.count + ids.size / sizeof(uint64_t) > HEADER_MAX_EVENT_IDS)
		return false;
	if (attr.size)
		memcpy(&event.attr, attr.data, MIN(attr.size, sizeof(event.attr)));
	name_by_number(&event);
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		uint64_t id = cursor_u64(&ids);
		struct event_id *known = map_insert(&header->events_by_id, &id, NULL);

		known->event = header->events.count;
	}
	vec_push(&header->events, event);
	return true;
}

int header_find_event(const struct header *header, uint64_t id)
{
	const struct event_id *known = map_find(&header->events_by_id, &id);

	return known ? (int)known->event : header->events.count == 1 ? 0 : -1;
}

void header_name_event(struct header *header, uint64_t id, const char *name)
{
	int index = header_find_event(header, id);

	if (index >= 0 && *name)
		text_clean(header->events.items[index].name, sizeof(header->events.items->name),
			   name);
}

struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	struct build_id id = { "" };

	for (size_t i = 0; bytes && i < MIN(size, PERF_BUILD_ID_BYTES); i++)
		snprintf(id.text + 2 * i, 3, "%02x", bytes[i]);
	return id.text[strspn(id.text, "0")] ? id : (struct build_id){ "" };
}

void header_add_build_id(struct header *header, uint16_t misc, struct cursor body)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor fields = cursor_at(&body, sizeof(uint32_t));
	const uint8_t *bytes = cursor_take(&fields, PERF_BUILD_ID_BYTES);
	uint8_t size = cursor_u32(&fields);
	const char *path = cursor_string(&fields);
	struct build_id id =
		build_id_from(bytes, misc & MISC_BUILD_ID_HAS_SIZE ? size : PERF_BUILD_ID_BYTES);
	uint32_t index;

	if (!id.text[0] || !*path || header->build_ids.count == HEADER_MAX_BUILD_IDS ||
	    (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
		return;
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    (strcmp(path, "[kernel.kallsyms]") == 0 || text_after(text_base_name(path), "vmlinux")))
		header->kernel_id = id;
	index = string_pool_add(&header->paths, path);
	if (index == header->build_ids.count)
		vec_push(&header->build_ids, id);
	else if (strcmp(header->build_ids.items[index].text, id.text) != 0)
		header->build_ids.items[index] = (struct build_id){ "" };
}

struct build_id header_build_id(const struct header *header, const char *path)
{
	uint32_t index = string_pool_find(&header->paths, path);

	return index < header->build_ids.count ? header->build_ids.items[index]
					       : (struct build_id){ "" };
}

static void add_build_ids(struct header *header, struct cursor *c)
{
	while (cursor_left(c)) {
		uint16_t misc, size;

		cursor_u32(c);
		misc = cursor_u16(c);
		size = cursor_u16(c);
		header_add_build_id(header, misc,
				    cursor_slice(c, size - sizeof(struct perf_event_header)));
	}
}

static const char *take_string(struct cursor *c)
{
	struct cursor text = cursor_slice(c, cursor_u32(c));

	return cursor_string(&text);
}

/* They come in the order of the events. */
static void add_event_names(struct header *header, struct cursor *c)
{
	uint32_t count = cursor_u32(c), attr_bytes = cursor_u32(c);

	vec_for_each(event, &header->events) {
		uint32_t nr_ids;
		const char *name;

		cursor_take(c, attr_bytes);
		nr_ids = cursor_u32(c);
		name = take_string(c);
		cursor_take(c, nr_ids * sizeof(uint64_t));
		if (count == header->events.count && *name)
			text_clean(event->name, sizeof(event->name), name);
	}
}

static void add_clock(struct header *header, struct cursor *c)
{
	uint32_t version = cursor_u32(c);
	uint64_t wall_ns;

	cursor_u32(c); /* which clock */
	wall_ns = cursor_u64(c);
	header->clock_ns = cursor_u64(c);
	header->clock_wall_ns = version == 1 && !cursor_failed(c) ? wall_ns : 0;
}

bool header_wants_feature(uint64_t feature)
{
	static const enum feature wanted[] = { FEATURE_BUILD_ID,   FEATURE_HOSTNAME,
					       FEATURE_OSRELEASE,  FEATURE_ARCH,
					       FEATURE_EVENT_DESC, FEATURE_AUXTRACE,
					       FEATURE_STAT,	   FEATURE_SAMPLE_TIME,
					       FEATURE_DIR_FORMAT, FEATURE_CLOCK_DATA };

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (feature == wanted[i])
			return true;
	return false;
}

void header_add_feature(struct header *header, uint64_t feature, struct cursor bytes)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		add_build_ids(header, &bytes);
		break;
	case FEATURE_HOSTNAME:
		text_clean(header->host, sizeof(header->host), take_string(&bytes));
		break;
	case FEATURE_OSRELEASE:
		text_clean(header->release, sizeof(header->release), take_string(&bytes));
		break;
	case FEATURE_ARCH:
		text_clean(header->machine, sizeof(header->machine), take_string(&bytes));
		break;
	case FEATURE_EVENT_DESC:
		add_event_names(header, &bytes);
		break;
	case FEATURE_AUXTRACE:
		header->has_trace = true;
		break;
	case FEATURE_STAT:
		header->has_counts = true;
		break;
	case FEATURE_SAMPLE_TIME:
		header->first_ns = cursor_u64(&bytes);
		header->last_ns = cursor_u64(&bytes);
		break;
	case FEATURE_DIR_FORMAT:
		header->has_more_files = cursor_u64(&bytes) > 0; /* --kcore has version 0 */
		break;
	case FEATURE_CLOCK_DATA:
		add_clock(header, &bytes);
		break;
	default:
		break;
	}
}

bool header_may_be_local(const struct header *header)
{
	struct utsname own;

	return !header->host[0] || (uname(&own) == 0 && strcmp(own.nodename, header->host) == 0);
}
