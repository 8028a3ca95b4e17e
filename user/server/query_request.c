#include "server/query_request.h"

#include <errno.h>
#include <event2/keyvalq_struct.h>

#include "render/format.h"
#include "server/url_fields.h"

#define MAX_PARAMETERS 64
#define MAX_VALUE_BYTES 2400
#define MAX_OFFSET_MINUTES (24L * 60)
#define BOTH (QUERY_TIMELINE | QUERY_PROFILE)

/* A flame graph is one file, so its script is inline. It can reach nothing. */
#define FLAME_POLICY                                                                  \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
#define SVG_POLICY "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

/* Each is an option of `agent query`, which checks its value. None names a file. */
static const struct parameter {
	const char *name;
	unsigned int kinds;
	bool is_flag;
} parameters[] = {
	{ "since", BOTH },
	{ "until", BOTH },
	{ "exact", BOTH, true },
	{ "no-open-interval", BOTH, true },
	{ "name", BOTH },
	{ "container", BOTH },
	{ "pod", BOTH },
	{ "unit", BOTH },
	{ "cgroup", BOTH },
	{ "event", BOTH },
	{ "wall", BOTH, true },
	{ "off-cpu", BOTH, true },
	{ "no-idle", BOTH, true },
	{ "step", QUERY_TIMELINE },
	{ "baseline-since", QUERY_PROFILE },
	{ "baseline-until", QUERY_PROFILE },
	{ "group-by", QUERY_PROFILE },
	{ "focus", BOTH },
	{ "ignore", BOTH },
	{ "min-percent", QUERY_PROFILE },
	{ "only", QUERY_PROFILE },
	{ "by", QUERY_PROFILE },
	{ "sort", QUERY_PROFILE },
	{ "top", QUERY_PROFILE },
	{ "all-changes", QUERY_PROFILE, true },
	{ "tree", QUERY_PROFILE, true },
	{ "callers", QUERY_PROFILE, true },
	{ "absolute", QUERY_PROFILE, true },
	{ "no-inlines", QUERY_PROFILE, true },
};

/* Any other format may load and run nothing. */
static const char *const policies[NR_FORMATS] = {
	[FORMAT_HTML] = FLAME_POLICY, [FORMAT_SVG] = SVG_POLICY
};

static int refuse(struct query_request *request, const char *cause, const char *raw,
		  const char *remedy)
{
	return url_fields_refuse(&request->problem, cause, raw, remedy);
}

/* As a TZ of POSIX's, which needs no file of zones, and counts westwards. */
static int set_zone(struct query_request *request, const char *value)
{
	char *end;
	long minutes = strtol(value, &end, 10), size;

	if (end == value || *end || minutes <= -MAX_OFFSET_MINUTES || minutes >= MAX_OFFSET_MINUTES)
		return refuse(request, "bad utc-offset", value,
			      "give minutes east of UTC, such as 60");
	size = labs(minutes);
	free(request->zone);
	request->zone =
		!size ? mem_strdup("UTC0")
		      : mem_format("<%c%02ld%02ld>%c%ld:%02ld", minutes < 0 ? '-' : '+', size / 60,
				   size % 60, minutes < 0 ? '+' : '-', size / 60, size % 60);
	return 0;
}

static int add_option(struct query_request *request, enum query_kind kind, const char *name,
		      const char *value)
{
	for (const struct parameter *each = parameters; each < parameters + ARRAY_SIZE(parameters);
	     each++) {
		if (!(each->kinds & kind) || strcmp(each->name, name) != 0)
			continue;
		if (each->is_flag && strcmp(value, "1") != 0)
			return refuse(request, "bad value for", name, "give 1, or leave it out");
		/* In one word, so that no value can pass for an option. */
		vec_push(&request->arguments, each->is_flag ? mem_format("--%s", name)
							    : mem_format("--%s=%s", name, value));
		return 0;
	}
	return refuse(request, "this route has no parameter", name,
		      "docs/history-page.md lists those that it has");
}

static int add_field(struct query_request *request, enum query_kind kind,
		     const struct evkeyval *field)
{
	bool is_about_reply =
		strcmp(field->key, "format") == 0 || strcmp(field->key, "download") == 0;

	if (strlen(field->value) > MAX_VALUE_BYTES)
		return refuse(request, "too long a value for", field->key, "give up to 2400 bytes");
	if (strcmp(field->key, "download") == 0 && strcmp(field->value, "1") != 0)
		return refuse(request, "bad value for", field->key, "give 1, or leave it out");
	if (strcmp(field->key, "utc-offset") == 0)
		return set_zone(request, field->value);
	return kind == QUERY_PROFILE && is_about_reply
		       ? 0
		       : add_option(request, kind, field->key, field->value);
}

static int choose_format(struct query_request *request, const struct evkeyvalq *fields)
{
	const char *name = evhttp_find_header(fields, "format") ?: "folded";
	enum format format = format_named(name);

	if (format == NR_FORMATS)
		return refuse(request, "unknown format", name, "give " FORMAT_NAMES);
	vec_push(&request->arguments, mem_format("--format=%s", name));
	request->reply = (struct reply_kind){ format_info(format)->content_type, policies[format] };
	if (evhttp_find_header(fields, "download"))
		request->reply.file_ending = format_ending(format);
	return 0;
}

int query_request_parse(enum query_kind kind, const char *text, const char *directory,
			struct query_request *request)
{
	scoped(evhttp_clear_headers) struct evkeyvalq fields;
	size_t count = 0;
	int err = 0;

	if (url_fields_parse(text, &fields, &request->problem))
		return -EINVAL;
	vec_push(&request->arguments, mem_strdup("query"));
	vec_push(&request->arguments, mem_format("--dir=%s", directory));
	for (struct evkeyval *field = fields.tqh_first; field && !err; field = field->next.tqe_next)
		err = ++count > MAX_PARAMETERS ? refuse(request, "too many parameters at",
							field->key, "give up to 64")
					       : add_field(request, kind, field);
	if (kind == QUERY_TIMELINE) {
		vec_push(&request->arguments, mem_strdup("--timeline"));
		vec_push(&request->arguments, mem_strdup("--json"));
		request->reply.content_type = "application/json";
	} else if (!err) {
		err = choose_format(request, &fields);
	}
	vec_push(&request->arguments, NULL);
	return err;
}

void query_request_free(struct query_request *request)
{
	vec_for_each(argument, &request->arguments)
		free(*argument);
	vec_free(&request->arguments);
	free(request->zone);
	free(request->problem);
}
