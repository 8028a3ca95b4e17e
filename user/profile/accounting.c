#include "profile/accounting.h"

#include <math.h>

#include "profile/profile.h"

void costly_file_free(struct costly_file *file)
{
	free(file->path);
	free(file->build_id);
}

void accounting_free(struct accounting *accounting)
{
	vec_for_each(file, &accounting->files)
		costly_file_free(file);
	vec_free(&accounting->files);
	vec_for_each(cgroup, &accounting->throttled) {
		free(cgroup->name);
		free(cgroup->path);
	}
	vec_free(&accounting->throttled);
	vec_for_each(owner, &accounting->owners)
		owner_free(owner);
	vec_free(&accounting->owners);
	text_index_free(&accounting->throttled_by_path);
	text_index_free(&accounting->owners_by_labels);
	vec_free(&accounting->lost);
	vec_free(&accounting->incomplete);
	*accounting = (struct accounting){ 0 };
}

uint64_t accounting_sum(const reason_count_vec *counts)
{
	uint64_t sum = 0;

	vec_for_each(count, counts)
		sum += count->samples;
	return sum;
}

bool accounting_events_differ(const struct accounting *a, const struct accounting *b)
{
	if (!a->type.period || !b->type.period)
		return false;
	return a->type.unit != b->type.unit ||
	       (a->type.unit == UNIT_EVENTS && strcmp(a->type.name, b->type.name) != 0);
}

void accounting_add_reason(reason_count_vec *counts, const char *reason, uint64_t samples)
{
	vec_for_each(count, counts) {
		if (strncmp(count->reason, reason, sizeof(count->reason) - 1) == 0) {
			count->samples += samples;
			return;
		}
	}
	vec_push(counts, { .samples = samples });
	snprintf(vec_last(counts)->reason, sizeof(counts->items->reason), "%s", reason);
}

void accounting_add_reasons(reason_count_vec *counts, const reason_count_vec *more)
{
	vec_for_each(count, more)
		accounting_add_reason(counts, count->reason, count->samples);
}

uint64_t accounting_scale(uint64_t samples, double factor)
{
	return (uint64_t)MIN(round((double)samples * factor), (double)PROFILE_MAX_SAMPLES);
}

void accounting_add_scaled_reasons(reason_count_vec *counts, const reason_count_vec *more,
				   double factor)
{
	vec_for_each(count, more)
		accounting_add_reason(counts, count->reason,
				      accounting_scale(count->samples, factor));
}

void accounting_add_throttled(struct accounting *accounting, const struct throttled_cgroup *more)
{
	struct text_index *index = &accounting->throttled_by_path;
	struct throttled_cgroup *sum;
	uint32_t position;

	for (size_t i = text_index_count(index); i < accounting->throttled.count; i++)
		text_index_add(index, accounting->throttled.items[i].path);
	position = text_index_find(index, more->path);
	if (position == TEXT_INDEX_END) {
		position = accounting->throttled.count;
		vec_push(&accounting->throttled,
			 { .name = mem_strdup(more->name), .path = mem_strdup(more->path) });
	}
	sum = &accounting->throttled.items[position];
	sum->limit_cpus = more->limit_cpus;
	sum->periods += more->periods;
	sum->throttled_periods += more->throttled_periods;
	sum->throttled_ns += more->throttled_ns;
}

static int compare_longest_first(const void *a, const void *b)
{
	const struct throttled_cgroup *x = a, *y = b;

	return COMPARE(y->throttled_ns, x->throttled_ns) ?: strcmp(x->path, y->path);
}

void accounting_sort_throttled(struct accounting *accounting)
{
	vec_sort(&accounting->throttled, compare_longest_first);
	text_index_free(&accounting->throttled_by_path);
}

void owner_free(struct owner *owner)
{
	for (size_t i = 0; i < NR_OWNER_LABELS; i++)
		free(owner->labels[i]);
	vec_free(&owner->incomplete);
}

static bool begins_with_directory(const char *text, const char *path, size_t length)
{
	return strncmp(text, path, length) == 0 && strchr("/\t", text[length]);
}

bool owner_is_within(const struct owner *owner, const char *path)
{
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	for (const char *at = owner->labels[OWNER_OTHER_PATHS]; *at;
	     at = strchrnul(at, '\t'), at += *at != '\0')
		if (begins_with_directory(at, path, length))
			return true;
	return begins_with_directory(owner->labels[OWNER_PATH], path, length);
}

void accounting_add_owner(struct accounting *accounting, const struct owner *owner)
{
	struct owner copy = { .written = owner->written, .kernel_only = owner->kernel_only };

	for (size_t i = 0; i < NR_OWNER_LABELS; i++)
		copy.labels[i] = mem_strdup(owner->labels[i]);
	accounting_add_reasons(&copy.incomplete, &owner->incomplete);
	vec_push(&accounting->owners, copy);
}

/* No label has a line break, so owners have one key only if all their labels are equal. */
static const char *key_of(const struct owner *owner, char_vec *key)
{
	key->count = 0;
	for (size_t i = 0; i < NR_OWNER_LABELS; i++) {
		vec_append(key, owner->labels[i], strlen(owner->labels[i]));
		vec_push(key, '\n');
	}
	vec_push(key, '\0');
	return key->items;
}

struct owner *accounting_find_owner(struct accounting *accounting, const struct owner *wanted)
{
	struct text_index *index = &accounting->owners_by_labels;
	scoped(vec_free) char_vec key = { 0 };
	struct owner blank = { 0 };
	uint32_t position;

	for (size_t i = text_index_count(index); i < accounting->owners.count; i++)
		text_index_add(index, key_of(&accounting->owners.items[i], &key));
	position = text_index_find(index, key_of(wanted, &key));
	if (position != TEXT_INDEX_END)
		return &accounting->owners.items[position];
	memcpy(blank.labels, wanted->labels, sizeof(blank.labels));
	accounting_add_owner(accounting, &blank);
	return vec_last(&accounting->owners);
}
