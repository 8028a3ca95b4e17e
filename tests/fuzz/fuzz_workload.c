/* Text as a cgroup's path, as /proc/PID/mountinfo, as a runtime's settings and as a script. */
#include "base/text.h"
#include "fuzz.h"
#include "workload/hierarchy.h"
#include "workload/launcher.h"
#include "workload/runtime_roots.h"
#include "workload/selector.h"

static void read_path(const char *path)
{
	struct identity identity = identity_from_path(path), own;
	scoped(free_p) char *own_path = mem_format("%.*s", (int)identity.root_length, path);
	scoped(free_p) char *spoof = mem_format("%s/lxc.payload.spoof", path);
	char name[IDENTITY_NAME_BYTES], own_name[IDENTITY_NAME_BYTES];

	selector_covers(&(struct selector){ SELECT_UNIT, "*.scope", false }, &identity, path);
	require(identity.root_length <= strlen(path) && identity_kind(&identity));
	if (identity.runtime == RUNTIME_NONE)
		return;
	identity_name(&identity, name);
	require(*name && (!path[identity.root_length] || path[identity.root_length] == '/'));
	require(selector_covers(&(struct selector){ SELECT_CONTAINER, name, false }, &identity,
				path));

	own = identity_from_path(own_path);
	identity_name(&own, own_name);
	require(own.runtime == identity.runtime && strcmp(own_name, name) == 0);
	if (*identity.id)
		require(strlen(identity.id) == CONTAINER_ID_LENGTH && strstr(path, identity.id) &&
			identity_from_path(spoof).root_length == identity.root_length);
}

static void read_mounts(const char *text)
{
	scoped(free_p) char *table = mem_strdup(text);
	struct cgroup_mount mount;

	for (char *rest = table; hierarchy_next_mount(&rest, &mount);) {
		require(strlen(mount.root) + strlen(mount.directory) < strlen(text));
		require(!strpbrk(mount.options, " \n"));
	}
}

static void read_setting(const char *text, const char *key)
{
	scoped(free_p) char *path = runtime_toml_path(text, key, "/home/ann");

	if (path)
		require(strstr(text, key) && !strpbrk(path, "\"'\n") &&
			strstr(text, text_after(path, "/home/ann") ?: path));
}

static void read_script(const char *text)
{
	scoped(free_p) char *copy = mem_strdup(text);
	const char *word = launcher_cut_interpreter(copy);

	if (word)
		require(text_after(text, "#!") && *word && !strpbrk(word, " \t\n") &&
			memmem(text + 2, strcspn(text + 2, "\n"), word, strlen(word)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(free_p) char *text = memcpy(mem_zalloc(size + 1), data, size);

	read_path(text);
	read_mounts(text);
	read_script(text);
	read_setting(text, "graphroot");
	read_setting(text, "runroot");
	read_setting(text, "state");
	return 0;
}
