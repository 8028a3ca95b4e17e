#include "server/history_page.h"

#include <event2/buffer.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "format/json.h"
#include "kernel/rights.h"
#include "render/web.h"
#include "server/child_reply.h"
#include "server/query_request.h"

#define MAX_RUNNING_QUERIES 2
#define MAX_WAITING_QUERIES 8
/* Each keeps its memory until its client has read it all. A browser opens six connections. */
#define MAX_DOWNLOADS 6

#define PAGE_POLICY                                                                   \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "   \
	"connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; " \
	"frame-ancestors 'none'; require-trusted-types-for 'script'"

WEB_FILE(history_page_html, "history/page.html");
WEB_FILE(history_theme_css, "theme.css");
WEB_FILE(history_base_css, "base.css");
WEB_FILE(history_page_css, "history/page.css");
WEB_FILE(history_icon_svg, "history/icon.svg");
WEB_FILE(history_dom_js, "flame/dom.js");
WEB_FILE(history_labels_js, "flame/labels.js");
WEB_FILE(history_api_js, "history/api.js");
WEB_FILE(history_chart_js, "history/chart.js");
WEB_FILE(history_controls_js, "history/controls.js");
WEB_FILE(history_download_js, "history/download.js");
WEB_FILE(history_figures_js, "history/figures.js");
WEB_FILE(history_gestures_js, "history/gestures.js");
WEB_FILE(history_legend_js, "history/legend.js");
WEB_FILE(history_main_js, "history/main.js");
WEB_FILE(history_reach_js, "history/reach.js");
WEB_FILE(history_state_js, "history/state.js");
WEB_FILE(history_time_js, "history/time.js");
WEB_FILE(history_usage_js, "history/usage.js");
WEB_FILE(history_viewer_js, "history/viewer.js");

static const struct page_file {
	const char *path;
	const char *text;
} files[] = {
	{ "/", history_page_html },
	{ "/theme.css", history_theme_css },
	{ "/base.css", history_base_css },
	{ "/flame/dom.js", history_dom_js },
	{ "/flame/labels.js", history_labels_js },
	{ "/history/page.css", history_page_css },
	{ "/history/icon.svg", history_icon_svg },
	{ "/history/api.js", history_api_js },
	{ "/history/chart.js", history_chart_js },
	{ "/history/controls.js", history_controls_js },
	{ "/history/download.js", history_download_js },
	{ "/history/figures.js", history_figures_js },
	{ "/history/gestures.js", history_gestures_js },
	{ "/history/legend.js", history_legend_js },
	{ "/history/main.js", history_main_js },
	{ "/history/reach.js", history_reach_js },
	{ "/history/state.js", history_state_js },
	{ "/history/time.js", history_time_js },
	{ "/history/usage.js", history_usage_js },
	{ "/history/viewer.js", history_viewer_js },
};

struct history_page {
	const char *directory;
	struct child_route route;
	struct store *store, *wall_store;
};

static void on_file(struct evhttp_request *request, void *context)
{
	const struct page_file *file = context;

	evbuffer_add_reference(evhttp_request_get_output_buffer(request), file->text,
			       strlen(file->text), NULL, NULL);
	answer_add_headers(request,
			   text_ends_with(file->path, ".js")	? "text/javascript; charset=utf-8"
			   : text_ends_with(file->path, ".css") ? "text/css; charset=utf-8"
			   : text_ends_with(file->path, ".svg") ? "image/svg+xml"
								: "text/html; charset=utf-8",
			   PAGE_POLICY);
	evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

static void run_query(struct history_page *page, struct evhttp_request *request,
		      enum query_kind kind)
{
	const char *fields = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	scoped(query_request_free) struct query_request query = { 0 };

	if (query_request_parse(kind, fields ?: "", page->directory, &query))
		answer_text(request, HTTP_BADREQUEST, query.problem);
	else
		child_reply(&page->route, request, (const char *const *)query.arguments.items,
			    query.zone, query.reply);
}

static void on_timeline(struct evhttp_request *request, void *page)
{
	run_query(page, request, QUERY_TIMELINE);
}

static void on_profile(struct evhttp_request *request, void *page)
{
	run_query(page, request, QUERY_PROFILE);
}

static json_t *json_of_time(uint64_t time_ms)
{
	return time_ms ? json_of_measure((double)time_ms / MS_PER_S) : json_null();
}

static json_t *json_of_reach(struct store *store)
{
	struct reach reach;

	if (!store)
		return NULL;
	reach = store_status(store).reach;
	return json_pack("{so so so sb}", "start", json_of_time(reach.start_ms), "retain_s",
			 json_of_time(reach.retention.max_age_ms), "capacity_s",
			 json_of_time(reach.capacity_ms), "falls_short", reach_falls_short(&reach));
}

static void on_reach(struct evhttp_request *request, void *context)
{
	const struct history_page *page = context;
	json_t *all = json_pack("{so* so*}", "cpu", json_of_reach(page->store), "wall",
				json_of_reach(page->wall_store));
	scoped(free_p) char *text = json_dumps(all, JSON_REAL_PRECISION(14));

	json_decref(all);
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
	answer_with_buffer(request, HTTP_OK, "application/json");
}

/* Root can read a directory of another user's only through a capability. */
static uint64_t rights_to_read(const char *directory)
{
	struct stat status;

	if (stat(directory, &status) || status.st_uid == geteuid())
		return 0;
	return RIGHT(DAC_READ_SEARCH) | RIGHT(DAC_OVERRIDE);
}

static void page_free(void *context)
{
	struct history_page *page = context;

	child_pool_free(page->route.pool);
	free(page);
}

static void log_link(const struct server *server, const struct token *token, const char *token_path)
{
	if (token_path)
		log_line("Browse the history at %s/ with the token in %s", server_url(server),
			 token_path);
	else
		log_line("Browse the history at %s/?token=%s", server_url(server), token->text);
}

void history_page_add(struct server *server, const char *directory,
		      const struct page_settings *settings)
{
	struct child_limits limits = {
		MAX_RUNNING_QUERIES,	 MAX_WAITING_QUERIES,	       MAX_DOWNLOADS,
		settings->query_time_ms, settings->query_memory_bytes, rights_to_read(directory)
	};
	struct history_page *page = mem_zalloc(sizeof(*page));

	*page = (struct history_page){ directory,
				       { server, child_pool_new(server_base(server), &limits),
					 limits },
				       settings->store,
				       settings->wall_store };
	server_own(server, page, page_free);
	server_set_token(server, &settings->token);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		server_add_route(server, files[i].path, on_file, (void *)&files[i]);
	server_add_route(server, "/api/timeline", on_timeline, page);
	server_add_route(server, "/api/profile", on_profile, page);
	server_add_route(server, "/api/reach", on_reach, page);
	log_link(server, &settings->token, settings->token_path);
}
