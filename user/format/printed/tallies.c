#include "format/printed/tallies.h"

#include <errno.h>

#include "base/log.h"
#include "base/text_append.h"

void tallies_free(struct tallies *tallies)
{
	vec_for_each(tally, &tallies->list) {
		free(tally->name);
		profile_free(tally->profile);
	}
	vec_free(&tallies->list);
}

int tallies_find(struct tallies *tallies, const char *name)
{
	for (size_t i = 0; i < tallies->list.count; i++)
		if (strcmp(tallies->list.items[i].name, name) == 0)
			return (int)i;
	if (tallies->list.count == MAX_TALLIES)
		return log_failure(
			-E2BIG, "%s is over the limit of %d events or maps; record fewer at once",
			tallies->file_name, MAX_TALLIES);
	vec_push(&tallies->list, { mem_strdup(name), profile_new(READER_MAX_NODES) });
	vec_last(&tallies->list)->profile->keeps = tallies->keeps;
	return (int)tallies->list.count - 1;
}

/* "a, b". The caller frees it. */
static char *list_names(const struct tallies *tallies, int except)
{
	char_vec list = { 0 };

	vec_for_each(tally, &tallies->list)
		if (tally - tallies->list.items != except && !tally->is_hidden && *tally->name)
			text_append(&list, "%s%.100s", list.count ? ", " : "", tally->name);
	return text_take(&list);
}

int tallies_hand_over(struct tallies *tallies, int index, const char *value,
		      struct recording *recording)
{
	scoped(free_p) char *others = list_names(tallies, index);

	if (index < 0)
		return log_failure(-EINVAL, "%s has no value '%s'; %s%s", tallies->file_name, value,
				   *others ? "give --value one of " : "leave out --value", others);
	if (*others && !value)
		log_line("%s: this is its %s; --value also takes %s", tallies->file_name,
			 tallies->list.items[index].name, others);
	profile_free(recording->profile);
	recording->profile = take(tallies->list.items[index].profile);
	return 0;
}
