#include "server/scrape_request.h"

#include <errno.h>
#include <event2/http.h>

#include "base/quantity.h"
#include "server/url_fields.h"

#define DEFAULT_SECONDS 30 /* as in Go's own handler */
#define MAX_TARGETS 64

struct named_targets {
	VEC(struct selector) selectors;
	VEC(const char *) paths;
};

static int refuse(struct scrape_request *request, const char *cause, const char *raw,
		  const char *remedy)
{
	return url_fields_refuse(&request->problem, cause, raw, remedy);
}

static int add_field(struct scrape_request *request, struct named_targets *targets,
		     const char *name, const char *value)
{
	static const char *const kinds[] = { [SELECT_CONTAINER] = "container",
					     [SELECT_POD] = "pod",
					     [SELECT_UNIT] = "unit",
					     [SELECT_NAME] = "name" };

	if (!*value)
		return refuse(request, "no value for", name, "give one, or leave it out");
	if (strcmp(name, "token") == 0)
		return 0;
	if (strcmp(name, "seconds") == 0)
		return quantity_parse_count(value, &request->seconds) || !request->seconds ||
				       request->seconds > MAX_SCRAPE_S
			       ? refuse(request, "bad seconds", value,
					"give a whole number from 1 to 300")
			       : 0;
	if (targets->selectors.count + targets->paths.count == MAX_TARGETS)
		return refuse(request, "too many targets at", value, "give up to 64");
	if (strcmp(name, "cgroup") == 0) {
		vec_push(&targets->paths, value);
		return 0;
	}
	for (enum selector_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		if (strcmp(name, kinds[kind]) == 0) {
			vec_push(&targets->selectors, { kind, value });
			return 0;
		}
	}
	return refuse(request, "this route has no parameter", name,
		      "give seconds, container, pod, unit, cgroup or name");
}

int scrape_request_parse(const char *text, struct scrape_request *request)
{
	struct named_targets targets = { 0 };
	int err = 0;

	*request = (struct scrape_request){ DEFAULT_SECONDS };
	if (url_fields_parse(text, &request->fields, &request->problem))
		return -EINVAL;
	for (const struct evkeyval *field = request->fields.tqh_first; field && !err;
	     field = field->next.tqe_next)
		err = add_field(request, &targets, field->key, field->value);
	request->selection = selection_new(&(struct history_query){
		.selectors = targets.selectors.items,
		.nr_selectors = targets.selectors.count,
		.cgroup_paths = targets.paths.items,
		.nr_cgroup_paths = targets.paths.count,
	});
	vec_free(&targets.selectors);
	vec_free(&targets.paths);
	return err;
}

void scrape_request_free(struct scrape_request *request)
{
	selection_free(&request->selection);
	evhttp_clear_headers(&request->fields);
	free(take(request->problem));
}
