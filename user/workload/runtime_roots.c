#include "workload/runtime_roots.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "workload/process.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_ROOTS 1024
#define MAX_ROOTS_OF_OWNER 64
#define DAEMON_SCAN_INTERVAL_NS (50 * NS_PER_MS)

static bool read_text(const struct runtime_roots *roots, char *taken_path, char_vec *text)
{
	scoped(free_p) char *path = taken_path;
	scoped(close_p) int fd = io_open_in_root(roots->host_fd, path);

	if (fd < 0)
		return false;
	/* A new access time is a write to the journal, which costs more than the read. */
	fcntl(fd, F_SETFL, O_NONBLOCK | O_NOATIME);
	return io_read_all(fd, MAX_FILE_BYTES, text) == 0;
}

json_t *runtime_read_json(const struct runtime_roots *roots, char *path)
{
	scoped(vec_free) char_vec text = { 0 };

	/* Go writes 64-bit numbers that a signed integer cannot hold. */
	return read_text(roots, path, &text)
		       ? json_loadb(text.items, text.count,
				    JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL)
		       : NULL;
}

DIR *runtime_open_directory(const struct runtime_roots *roots, char *taken_path)
{
	scoped(free_p) char *path = taken_path;
	int fd = io_open_directory_in_root(roots->host_fd, path);

	return fd < 0 ? NULL : fdopendir(fd);
}

/* Takes path, which may be NULL. */
static void add(const struct runtime_roots *roots, root_vec *list, char *taken_path)
{
	scoped(free_p) char *path = taken_path;
	size_t nr_of_owner = 0;

	if (!path || *path != '/' || (list->count >= MAX_ROOTS && roots->owner != OWNER_SYSTEM))
		return;
	vec_for_each(known, list) {
		nr_of_owner += known->owner == roots->owner;
		if (known->owner == roots->owner && strcmp(known->path, path) == 0)
			return;
	}
	if (nr_of_owner < MAX_ROOTS_OF_OWNER)
		vec_push(list, { take(path), roots->owner });
}

char *runtime_toml_path(const char *text, const char *key, const char *home)
{
	for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
		const char *at = text_after(line + strspn(line, " \t"), key), *rest;

		if (!at || *(at += strspn(at, " \t")) != '=')
			continue;
		at += 1 + strspn(at + 1, " \t");
		if (*at != '"' && *at != '\'')
			continue;
		rest = text_after(at + 1, "$HOME") ?: text_after(at + 1, "${HOME}");
		at = rest ?: at + 1;
		return mem_format("%s%.*s", rest ? home : "", (int)strcspn(at, "\"'\n"), at);
	}
	return NULL;
}

static void read_storage_settings(struct runtime_roots *roots, char *path, const char *home)
{
	scoped(vec_free) char_vec text = { 0 };

	if (!read_text(roots, path, &text))
		return;
	add(roots, &roots->storage, runtime_toml_path(text.items, "graphroot", home));
	add(roots, &roots->storage, runtime_toml_path(text.items, "runroot", home));
	if (*home)
		add(roots, &roots->storage,
		    runtime_toml_path(text.items, "rootless_storage_path", home));
}

static void read_docker_settings(struct runtime_roots *roots, char *path)
{
	json_t *settings = runtime_read_json(roots, path);
	const char *root = json_string_value(json_object_get(settings, "data-root")
						     ?: json_object_get(settings, "graph"));

	add(roots, &roots->docker, root ? mem_strdup(root) : NULL);
	json_decref(settings);
}

static void read_containerd_settings(struct runtime_roots *roots, char *path)
{
	scoped(vec_free) char_vec text = { 0 };

	if (read_text(roots, path, &text))
		add(roots, &roots->containerd, runtime_toml_path(text.items, "state", ""));
}

static void read_system_settings(struct runtime_roots *roots)
{
	roots->owner = OWNER_SYSTEM;
	read_docker_settings(roots, mem_strdup("/etc/docker/daemon.json"));
	read_storage_settings(roots, mem_strdup("/etc/containers/storage.conf"), "");
	read_containerd_settings(roots, mem_strdup("/etc/containerd/config.toml"));
}

/* NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL */
static char *find_home(const struct runtime_roots *roots, int64_t user)
{
	scoped(vec_free) char_vec text = { 0 };
	char *line, *fields[6];

	if (!read_text(roots, mem_strdup("/etc/passwd"), &text))
		return NULL;
	for (char *rest = text.items; (line = strsep(&rest, "\n"));) {
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, ":");
		if (fields[5] && strtoll(fields[2], NULL, 10) == user)
			return mem_strdup(fields[5]);
	}
	return NULL;
}

static void read_user_settings(struct runtime_roots *roots, int64_t user)
{
	scoped(free_p) char *home = user < 0 ? NULL : find_home(roots, user);

	if (!home)
		return;
	roots->owner = user;
	add(roots, &roots->storage, mem_format("%s/.local/share/containers/storage", home));
	add(roots, &roots->storage, mem_format("/run/user/%" PRId64 "/containers", user));
	add(roots, &roots->docker, mem_format("%s/.local/share/docker", home));
	read_storage_settings(roots, mem_strdup("/etc/containers/storage.conf"), home);
	read_storage_settings(roots, mem_format("%s/.config/containers/storage.conf", home), home);
	read_docker_settings(roots, mem_format("%s/.config/docker/daemon.json", home));
}

/* The value of an option among arguments that each end in NUL, or NULL. */
static char *option_value(const char_vec *arguments, const char *option)
{
	const char *end = arguments->items + arguments->count;

	for (const char *at = arguments->items; at < end; at += strlen(at) + 1) {
		const char *rest = text_after(at, option);

		if (rest && (*rest == '=' || (!*rest && rest + 1 < end)))
			return mem_strdup(rest + 1);
	}
	return NULL;
}

/* conmon's bundle is ROOT/DRIVER-containers/ID/userdata. */
static char *root_of_bundle(char *bundle)
{
	for (int i = 0; bundle && i < 3 && strrchr(bundle, '/'); i++)
		*strrchr(bundle, '/') = '\0';
	return bundle;
}

/* Any process can take a daemon's name, so root's are the system's only outside containers. */
static int64_t owner_of(pid_t pid)
{
	long user = process_status_value(pid, "Uid");

	return user != OWNER_SYSTEM ||
			       process_namespace(pid, "pid") == process_namespace(getpid(), "pid")
		       ? user
		       : -1;
}

static void read_dockerd(struct runtime_roots *roots, const char_vec *arguments)
{
	char *file = option_value(arguments, "--config-file");

	/* The other two are its spellings before Docker 23. */
	add(roots, &roots->docker,
	    option_value(arguments, "--data-root") ?: option_value(arguments, "--graph") ?: option_value(arguments, "-g"));
	if (file)
		read_docker_settings(roots, file);
}

static void read_containerd(struct runtime_roots *roots, const char_vec *arguments)
{
	char *file = option_value(arguments, "--config") ?: option_value(arguments, "-c");

	add(roots, &roots->containerd, option_value(arguments, "--state"));
	if (file)
		read_containerd_settings(roots, file);
}

static void read_conmon(struct runtime_roots *roots, const char_vec *arguments)
{
	add(roots, &roots->storage,
	    root_of_bundle(option_value(arguments, "-b") ?: option_value(arguments, "--bundle")));
	add(roots, &roots->storage, root_of_bundle(option_value(arguments, "--persist-dir")));
}

static void read_daemons(struct runtime_roots *roots)
{
	static const struct {
		const char *comm;
		void (*read)(struct runtime_roots *roots, const char_vec *arguments);
	} daemons[] = {
		{ "dockerd\n", read_dockerd },
		{ "containerd\n", read_containerd },
		{ "conmon\n", read_conmon },
	};
	scoped(vec_free) pid_vec pids = process_list();
	scoped(vec_free) char_vec comm = { 0 }, arguments = { 0 };

	vec_for_each(pid, &pids) {
		if (process_read_file(*pid, "comm", &comm))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(daemons); i++)
			if (strcmp(comm.items, daemons[i].comm) == 0 &&
			    !process_read_file(*pid, "cmdline", &arguments)) {
				roots->owner = owner_of(*pid);
				daemons[i].read(roots, &arguments);
			}
	}
}

static size_t count_all(const struct runtime_roots *roots)
{
	return roots->docker.count + roots->storage.count + roots->containerd.count;
}

bool runtime_roots_search(struct runtime_roots *roots, int64_t user)
{
	size_t before = count_all(roots);

	read_system_settings(roots);
	read_user_settings(roots, user);
	if (count_all(roots) == before &&
	    clock_now_ns() >= roots->daemons_read_ns + DAEMON_SCAN_INTERVAL_NS) {
		read_daemons(roots);
		roots->daemons_read_ns = clock_now_ns();
	}
	return count_all(roots) > before;
}

void runtime_roots_init(struct runtime_roots *roots, int host_fd)
{
	*roots = (struct runtime_roots){ .host_fd = host_fd };
	add(roots, &roots->docker, mem_strdup("/var/lib/docker"));
	add(roots, &roots->docker, mem_strdup("/var/snap/docker/common/var-lib-docker"));
	add(roots, &roots->storage, mem_strdup("/run/containers/storage"));
	add(roots, &roots->storage, mem_strdup("/var/lib/containers/storage"));
	add(roots, &roots->containerd, mem_strdup("/run/containerd"));
	add(roots, &roots->containerd, mem_strdup("/run/k3s/containerd"));
	read_system_settings(roots);
}

static void list_free(root_vec *list)
{
	vec_for_each(root, list)
		free(root->path);
	vec_free(list);
}

void runtime_roots_free(struct runtime_roots *roots)
{
	close_p(&roots->host_fd);
	list_free(&roots->docker);
	list_free(&roots->storage);
	list_free(&roots->containerd);
}
