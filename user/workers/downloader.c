#include "workers/downloader.h"

#include <inttypes.h>
#include <signal.h>

#include "elf/elf_file.h"
#include "elf/section.h"
#include "workers/fetch_messages.h"
#include "workers/sandbox.h"
#include "workers/worker.h"

#define NEWS_GAP_NS (100 * NS_PER_MS)

enum {
	HTTP_OK = 200,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_NOT_ACCEPTABLE = 406, /* debuginfod's answer for a file over X-DEBUGINFOD-MAXSIZE */
	HTTP_PROXY_UNAUTHORIZED = 407,
	HTTP_GONE = 410,
	HTTP_TOO_MANY_REQUESTS = 429,
};

#define bad_news(kind, ...)                                                  \
	({                                                                   \
		struct fetch_news news_ = { kind };                          \
		snprintf(news_.problem, sizeof(news_.problem), __VA_ARGS__); \
		news_;                                                       \
	})

static void send_news(struct fetch_news news)
{
	worker_send(WORKER_SOCKET_FD, &news, sizeof(news), WORKER_NO_FDS);
}

static void on_progress(uint64_t bytes, uint64_t total_bytes)
{
	static uint64_t next_ns;

	if (clock_now_ns() < next_ns)
		return;
	next_ns = clock_now_ns() + NEWS_GAP_NS;
	send_news((struct fetch_news){ FETCH_UNDER_WAY, bytes, total_bytes });
}

static struct fetch_news check_file(int fd, const struct wanted_file *wanted)
{
	scoped(elf_file_free_p) struct elf_file *elf = NULL;
	char build_id[BUILD_ID_TEXT_BYTES] = "";
	const char *problem = NULL;

	if (elf_file_open_debug(dup(fd), &elf) == 0)
		elf_build_id_text(elf, build_id, sizeof(build_id));
	if (!elf)
		problem = "is not ELF for x86 or arm64";
	else if (elf->damage)
		problem = "is cut short or damaged";
	else if (strcmp(build_id, wanted->build_id) != 0)
		problem = "has another build ID";
	else if (wanted->kind == WANTED_DEBUG_FILE && !elf_find_section(elf, ".symtab") &&
		 !section_find_debug(elf, "info"))
		problem = "has no symbols";
	if (problem)
		return bad_news(FETCH_FAILED, "what it sent %s; check the server", problem);
	return (struct fetch_news){ FETCH_DONE, elf->size };
}

/* The remedies in a failure's text are those of --push. */
static struct fetch_news explain_failure(struct failure *failure)
{
	static const char *const remedies[NR_FAILURE_KINDS] = {
		[FAILURE_DNS] = "check the name, and /etc/resolv.conf",
		[FAILURE_PROXY] = "check https_proxy, http_proxy and no_proxy",
		[FAILURE_TLS] =
			"check the URL, or name its authority's certificate in SSL_CERT_FILE",
		[FAILURE_TIMEOUT] =
			"check the server, or raise DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME",
	};
	char *remedy = strstr(failure->text, "; ");

	if (remedy)
		*remedy = '\0';
	return bad_news(FETCH_SERVER_IS_DOWN, "%.400s; %s", failure->text,
			remedies[failure->kind] ?: "check the URL, and that the server is up");
}

static struct fetch_news explain_status(int status)
{
	switch (status) {
	case HTTP_NOT_FOUND:
	case HTTP_GONE:
		return (struct fetch_news){ FETCH_MISSED };
	case HTTP_UNAUTHORIZED:
	case HTTP_FORBIDDEN:
		return bad_news(
			FETCH_FAILED,
			"it refuses with status %d; put USER:PASSWORD@ in the URL, or a header in DEBUGINFOD_HEADERS_FILE",
			status);
	case HTTP_PROXY_UNAUTHORIZED:
	case HTTP_TOO_MANY_REQUESTS:
		return bad_news(
			FETCH_SERVER_IS_DOWN,
			"it or its proxy refuses with status %d; try later, or check http_proxy",
			status);
	default:
		return bad_news(FETCH_FAILED, "it answers with status %d; check the server",
				status);
	}
}

static struct fetch_news serve(const struct fetch_settings *settings, SSL_CTX **trusted,
			       const struct fetch_request *request, int fd)
{
	const struct wanted_file *wanted = &request->wanted;
	uint64_t max_bytes = MIN(settings->limits.max_bytes, request->room_bytes);
	scoped(free_p) char *path =
		mem_format("/buildid/%s/%s", wanted->build_id, wanted_file_name(wanted));
	scoped(free_p) char *headers =
		mem_format("X-DEBUGINFOD-MAXSIZE: %" PRIu64 "\r\n%s", max_bytes, settings->headers);
	struct download download = { &settings->servers[request->server],
				     path,
				     headers,
				     settings->limits,
				     fd,
				     trusted,
				     on_progress };
	struct failure failure;
	int result;

	download.limits.max_bytes = max_bytes;
	result = request->only_checks ? HTTP_OK : download_run(&download, &failure);
	if (result == HTTP_OK)
		return check_file(fd, wanted);
	if (result == -EIO)
		return explain_failure(&failure);
	if (result == -EFBIG || result == HTTP_NOT_ACCEPTABLE)
		return bad_news(
			FETCH_FAILED, "it is over the limit of %" PRIu64 " bytes; %s", max_bytes,
			max_bytes == settings->limits.max_bytes ? "raise DEBUGINFOD_MAXSIZE"
								: "make room on the cache's disk");
	return result < 0 ? bad_news(FETCH_CACHE_IS_BROKEN, "%s", strerror(-result))
			  : explain_status(result);
}

int downloader_main(struct fetch_settings *settings)
{
	struct fetch_request request;
	SSL_CTX *trusted = NULL;
	struct worker_fds fds;
	bool is_root;

	for (char *each = settings->environment; *each; each += strlen(each) + 1)
		putenv(each);
	/* The system's certificates are for all to read, but the user's own may not be. */
	if (getenv("SSL_CERT_FILE"))
		tls_context_new(NULL, &trusted, &(struct failure){ 0 });
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	worker_confine();
	/* Even with no capabilities, root could read a host's secrets, and send them away. */
	is_root = sandbox_become(SANDBOX_NOBODY, SANDBOX_NOBODY) != 0;
	sandbox_enter_network();
	while (worker_receive(WORKER_SOCKET_FD, &request, sizeof(request), &fds) == 0) {
		struct fetch_news news = { FETCH_CANNOT_LEAVE_ROOT };

		if (!is_root)
			news = serve(settings, &trusted, &request, fds.fd[0]);
		worker_close_fds(&fds);
		send_news(news);
	}
	return 0;
}
