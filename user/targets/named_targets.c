#include "targets/named_targets.h"

#include <errno.h>

#include "base/log.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "base/text_append.h"
#include "workers/resolver.h"

#define MAX_LISTED 8
#define NR_NEAREST 3

/* A cgroup that is a unit's or a container's own. */
struct candidate {
	struct identity identity; /* empty unless it is a container's */
	const struct hierarchy *hierarchy;
	uint64_t id;
	char *path;
};

struct found_cgroup {
	uint64_t id;
	uint32_t path; /* in the survey's pool */
};

struct survey {
	struct resolver resolver;
	bool wants_containers;
	struct string_pool paths;	  /* most are the same in every hierarchy */
	VEC(struct found_cgroup) cgroups; /* of one hierarchy */
	VEC(struct identity) containers;
	u32_vec container_of_path; /* an index, plus one; 0 unless the path is a container's own */
	VEC(struct candidate) candidates;
	uint64_t newest_id;
	uint64_t oldest_unnamed_id; /* from here on, cgroups count as new: a name may yet appear */
};

static void survey_free(struct survey *survey)
{
	resolver_free(&survey->resolver);
	string_pool_free(&survey->paths);
	vec_free(&survey->cgroups);
	vec_free(&survey->containers);
	vec_free(&survey->container_of_path);
	vec_for_each(candidate, &survey->candidates)
		free(candidate->path);
	vec_free(&survey->candidates);
}

static void note_cgroup(void *context, const struct hierarchy *hierarchy, const char *path,
			uint64_t id, int fd)
{
	struct survey *survey = context;

	vec_push(&survey->cgroups, { id, string_pool_add(&survey->paths, path) });
}

/* Of the paths that are new since the last call. */
static void find_containers(struct survey *survey)
{
	while (survey->container_of_path.count < survey->paths.by_hash.count) {
		scoped(question_free) struct question question = { 0 };
		struct resolution answer[RESOLVER_MAX_TASKS];

		for (uint32_t id = survey->container_of_path.count;
		     id < survey->paths.by_hash.count && question.count < RESOLVER_MAX_TASKS;
		     id++) {
			path_list *paths = &question.tasks[question.count++];

			vec_push(paths, string_pool_get(&survey->paths, id));
		}
		resolver_resolve_all(&survey->resolver, &question, answer);
		for (size_t i = 0; i < question.count; i++) {
			const struct identity *identity = &answer[i].identity;
			bool is_own = identity->runtime != RUNTIME_NONE &&
				      identity->root_length == strlen(question.tasks[i].items[0]);

			if (is_own)
				vec_push(&survey->containers, *identity);
			vec_push(&survey->container_of_path, is_own ? survey->containers.count : 0);
		}
	}
}

static void consider(struct survey *survey, const struct hierarchy *hierarchy,
		     const struct found_cgroup *cgroup)
{
	uint32_t index =
		survey->wants_containers ? survey->container_of_path.items[cgroup->path] : 0;
	const struct identity *container = index ? &survey->containers.items[index - 1] : NULL;
	const char *path = string_pool_get(&survey->paths, cgroup->path);
	uint64_t id = cgroup->id;
	const char *part = text_base_name(path);
	char unit[256];

	survey->newest_id = MAX(survey->newest_id, id);
	if (container && container->may_improve)
		survey->oldest_unnamed_id = MIN(survey->oldest_unnamed_id, id);
	if (container || identity_unit(part, strlen(part), unit))
		vec_push(&survey->candidates, { container ? *container : (struct identity){ 0 },
						hierarchy, id, mem_strdup(path) });
}

static enum selector_match match(const struct selector *selector, const struct candidate *candidate)
{
	const char *part = text_base_name(candidate->path);

	return selector_match(selector, &candidate->identity, part, strlen(part));
}

static void add_subject(struct string_pool *names, const struct selector *selector,
			const struct candidate *candidate)
{
	const char *part = text_base_name(candidate->path);
	char name[IDENTITY_NAME_BYTES];

	if (selector_subject(selector, &candidate->identity, part, strlen(part), name))
		string_pool_add(names, name);
}

static bool have_one_owner(const struct identity *a, const struct identity *b)
{
	return a->runtime == b->runtime && a->user == b->user;
}

/* Two runtimes, or two users, may each have a container of one name. A restart may have two IDs. */
static void add_distinct(struct string_pool *names, const struct survey *survey,
			 const struct selector *selector, const struct candidate *candidate)
{
	const struct identity *identity = &candidate->identity, *first_of_owner = NULL;
	char name[IDENTITY_NAME_BYTES], other_name[IDENTITY_NAME_BYTES];
	scoped(free_p) char *longer = NULL;
	bool is_shared = false;

	/* A container's own name takes it in every ECS family, and so is not ambiguous. */
	if (identity->runtime == RUNTIME_ECS && *identity->container &&
	    selector->kind == SELECT_CONTAINER && !strchr(selector->pattern, '/')) {
		string_pool_add(names, identity->container);
		return;
	}
	identity_name(identity, name);
	vec_for_each(other, &survey->containers) {
		if (selector->kind != SELECT_CONTAINER || selector_is_glob(selector))
			break;
		identity_name(other, other_name);
		if (strcmp(name, other_name) != 0 || !selector_match(selector, other, "", 0))
			continue;
		if (have_one_owner(identity, other))
			first_of_owner = first_of_owner ?: other;
		else
			is_shared = true;
	}
	if (!is_shared || !first_of_owner) {
		add_subject(names, selector, candidate);
		return;
	}
	longer = mem_format("%s (%s %.*s)", name, identity_kind(identity), SHORT_ID_LENGTH,
			    first_of_owner->id);
	string_pool_add(names, longer);
}

static void append_name(char_vec *list, const char *name)
{
	text_append(list, "%s%s", list->count ? ", " : "", name);
}

/* What was typed may be only the last part of a name, or lack its ending. */
static unsigned int distance_to(const char *typed, const char *name)
{
	scoped(free_p) char *stem =
		mem_format("%.*s", (int)strcspn(text_base_name(name), "."), text_base_name(name));

	return strstr(name, typed) ? 0
				   : MIN(text_distance(typed, name), text_distance(typed, stem));
}

static int compare_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int refuse_unknown(const struct survey *survey, const struct selector *selector,
			  bool sees_host)
{
	scoped(string_pool_free) struct string_pool names;
	scoped(vec_free) u64_vec ranks = { 0 };
	scoped(vec_free) char_vec list = { 0 };
	const char *remedy = sees_host ? "see `agent list targets`"
				       : "to see the host's from a container, add --host-root DIR";

	string_pool_init(&names);
	vec_for_each(candidate, &survey->candidates)
		add_subject(&names, selector, candidate);
	for (uint32_t id = 0; id < names.by_hash.count; id++)
		vec_push(&ranks,
			 (uint64_t)distance_to(selector->pattern, string_pool_get(&names, id))
					 << 32 |
				 id);
	vec_sort(&ranks, compare_u64);
	for (size_t i = 0; i < MIN(ranks.count, NR_NEAREST); i++)
		append_name(&list, string_pool_get(&names, (uint32_t)ranks.items[i]));
	if (!list.count)
		return log_failure(-ENOENT, "no %s matches '%s', and none was found at all; %s",
				   selector_noun(selector), selector->pattern, remedy);
	return log_failure(-ENOENT, "no %s matches '%s'; the nearest: %s; %s",
			   selector_noun(selector), selector->pattern, list.items, remedy);
}

static int refuse_ambiguous(const struct selector *selector, const struct string_pool *names)
{
	scoped(vec_free) char_vec list = { 0 };

	for (uint32_t id = 0; id < MIN(names->by_hash.count, MAX_LISTED); id++)
		append_name(&list, string_pool_get(names, id));
	return log_failure(
		-EINVAL,
		"'%s' matches %zu %ss: %s%s; give a full name or an ID, or use a glob to take them all",
		selector->pattern, names->by_hash.count, selector_noun(selector), list.items,
		names->by_hash.count > MAX_LISTED ? ", ..." : "");
}

static int select_cgroups(const struct survey *survey, struct selector *selector,
			  struct targets *targets, bool sees_host)
{
	scoped(string_pool_free) struct string_pool names;

	string_pool_init(&names);
	vec_for_each(candidate, &survey->candidates)
		selector->by_name_only |=
			match(selector, candidate) == MATCH_NAME && *candidate->identity.container;
	vec_for_each(candidate, &survey->candidates) {
		const struct hierarchy *hierarchy = candidate->hierarchy;

		if (!match(selector, candidate))
			continue;
		add_distinct(&names, survey, selector, candidate);
		vec_push(&targets->cgroups,
			 { candidate->id, hierarchy->id,
			   mem_format("%s%s", hierarchy->mount,
				      candidate->path + strlen(hierarchy->mount_root)),
			   true });
		if (candidate->identity.runtime == RUNTIME_NONE || candidate->identity.may_improve)
			continue;
		vec_last(&targets->cgroups)->container = mem_zalloc(sizeof(candidate->identity));
		*vec_last(&targets->cgroups)->container = candidate->identity;
	}
	if (!names.by_hash.count)
		return refuse_unknown(survey, selector, sees_host);
	return names.by_hash.count > 1 && !selector_is_glob(selector)
		       ? refuse_ambiguous(selector, &names)
		       : 0;
}

int named_targets_find(struct targets *targets, const struct host *host)
{
	scoped(survey_free) struct survey survey = { .resolver = { host->root, -1 } };
	bool sees_host = host_shows_all_cgroups(host);
	int err = 0;

	string_pool_init(&survey.paths);
	if (!targets->selectors.count)
		return 0;
	vec_for_each(selector, &targets->selectors)
		survey.wants_containers |= selector->kind != SELECT_UNIT;
	vec_for_each(hierarchy, &host->hierarchies) {
		survey.newest_id = 0;
		survey.oldest_unnamed_id = UINT64_MAX;
		survey.cgroups.count = 0;
		hierarchy_walk(hierarchy, note_cgroup, &survey);
		if (survey.wants_containers)
			find_containers(&survey);
		vec_for_each(cgroup, &survey.cgroups)
			consider(&survey, hierarchy, cgroup);
		if (hierarchy->mount)
			vec_push(&targets->newest_cgroups,
				 { MIN(survey.newest_id, survey.oldest_unnamed_id - 1),
				   hierarchy->id, NULL, false });
	}
	vec_for_each(selector, &targets->selectors)
		err = err ?: select_cgroups(&survey, selector, targets, sees_host);
	return err;
}
