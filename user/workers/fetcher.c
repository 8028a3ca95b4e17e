#include "workers/fetcher.h"

#include <sys/statvfs.h>

#include "base/io.h"
#include "workers/downloader.h"
#include "workers/fetch_cache.h"
#include "workers/worker.h"

struct fetcher {
	int cache_fd; /* or a negative errno */
	int downloader;
};

/* If the downloader dies this process exits too, so that the agent sees both go. */
static struct fetch_news delegate(const struct fetcher *fetcher,
				  const struct fetch_request *request, int fd)
{
	struct fetch_news news;

	if (worker_send(fetcher->downloader, request, sizeof(*request),
			(struct worker_fds){ { fd, -1, -1 } }))
		_exit(0);
	for (;;) {
		scoped(worker_close_fds) struct worker_fds none;

		if (worker_receive(fetcher->downloader, &news, sizeof(news), &none))
			_exit(0);
		if (news.outcome != FETCH_UNDER_WAY)
			return news;
		worker_send(WORKER_SOCKET_FD, &news, sizeof(news), WORKER_NO_FDS);
	}
}

static struct fetch_news news_of_cache(int err)
{
	struct fetch_news news = { FETCH_CACHE_IS_BROKEN };

	snprintf(news.problem, sizeof(news.problem), "%s", strerror(-err));
	return news;
}

/* One file may take half of what is free, as a daemon's history may be on the same disk. */
static uint64_t find_room(int fd)
{
	struct statvfs disk;

	return fstatvfs(fd, &disk) || !disk.f_blocks ? UINT64_MAX
						     : disk.f_bavail * disk.f_frsize / 2;
}

static struct fetch_news download(const struct fetcher *fetcher, struct fetch_request request)
{
	scoped(fetch_draft_free) struct fetch_draft draft;
	int err = fetch_draft_open(&draft, fetcher->cache_fd, &request.wanted);
	struct fetch_news news;

	if (err)
		return news_of_cache(err);
	request.room_bytes = find_room(draft.fd);
	news = delegate(fetcher, &request, draft.fd);
	if (news.outcome == FETCH_DONE)
		err = fetch_draft_keep(&draft, &request.wanted);
	if (news.outcome == FETCH_MISSED && request.is_last_hope)
		fetch_cache_note_miss(fetcher->cache_fd, &request.wanted);
	return err ? news_of_cache(err) : news;
}

/* Other clients do not check what they cache, so a file that is there may need replacing. */
static struct fetch_news serve(const struct fetcher *fetcher, const struct fetch_request *request)
{
	scoped(close_p) int fd = fetch_cache_find(fetcher->cache_fd, &request->wanted);
	struct fetch_request check = { request->wanted, .only_checks = true };

	if (fetcher->cache_fd < 0)
		return news_of_cache(fetcher->cache_fd);
	if (fd == -ENODATA)
		return (struct fetch_news){ FETCH_MISSED_LATELY };
	if (fd >= 0 && delegate(fetcher, &check, fd).outcome == FETCH_DONE)
		return (struct fetch_news){ FETCH_WAS_CACHED };
	return download(fetcher, *request);
}

int fetcher_main(void)
{
	static struct fetch_settings settings;
	struct fetch_request request;
	struct fetcher fetcher;
	struct worker_fds none;
	pid_t pid;

	if (io_read_at(WORKER_GIVEN_FD, &settings, sizeof(settings), 0))
		return EXIT_FAILURE;
	pid = worker_fork_sibling(&fetcher.downloader);
	if (pid <= 0)
		return pid ? 0 : downloader_main(&settings);
	worker_confine();
	fetcher.cache_fd = fetch_cache_enter(settings.cache);
	fetch_cache_clean(fetcher.cache_fd);
	while (worker_receive(WORKER_SOCKET_FD, &request, sizeof(request), &none) == 0) {
		struct fetch_news news = serve(&fetcher, &request);

		worker_send(WORKER_SOCKET_FD, &news, sizeof(news), WORKER_NO_FDS);
	}
	return 0;
}
