#include "workload/runtime_files.h"

#include <jansson.h>
#include <limits.h>

#include "base/text.h"

#define TASKS "io.containerd.runtime.v2.task"
#define RUNC_STATE "/run/runc"
#define MIN_CUT_ID_LENGTH 6

static const char *string_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && *text ? text : NULL;
}

static const char *next_name(DIR *directory)
{
	const struct dirent *entry;

	while (directory && (entry = readdir(directory)))
		if (entry->d_name[0] != '.')
			return entry->d_name;
	return NULL;
}

static bool set_name(struct identity *identity, enum runtime runtime, const char *name)
{
	if (!name || !*name)
		return false;
	identity_set(identity->container, name);
	/* Names that are cut must stay apart. */
	if (strlen(name) >= sizeof(identity->container))
		snprintf(identity->container + sizeof(identity->container) - SHORT_ID_LENGTH - 2,
			 SHORT_ID_LENGTH + 2, "~%.*s", SHORT_ID_LENGTH, identity->id);
	identity->runtime = runtime;
	identity->may_improve = false;
	return true;
}

static void set_pod(struct identity *identity, const char *namespace, const char *pod)
{
	identity_set(identity->namespace, namespace);
	identity_set(identity->pod, pod);
	identity->runtime = RUNTIME_KUBERNETES;
}

/* Docker's labels and CRI-O's annotations have the first keys, and containerd's the second. */
static bool take_labels(const json_t *labels, struct identity *identity)
{
	const char *pod = string_at(labels, "io.kubernetes.pod.name")
				  ?: string_at(labels, "io.kubernetes.cri.sandbox-name");
	const char *namespace = string_at(labels, "io.kubernetes.pod.namespace")
					?: string_at(labels, "io.kubernetes.cri.sandbox-namespace");
	const char *name = string_at(labels, "io.kubernetes.container.name")
				   ?: string_at(labels, "io.kubernetes.cri.container-name");

	if (pod && namespace) {
		set_pod(identity, namespace, pod);
		return set_name(identity, RUNTIME_KUBERNETES,
				name ?: "POD"); /* the sandbox, as the kubelet calls it */
	}
	if (set_name(identity, RUNTIME_ECS,
		     string_at(labels, "com.amazonaws.ecs.container-name"))) {
		identity_set(identity->namespace,
			     string_at(labels, "com.amazonaws.ecs.task-definition-family") ?: "");
		return true;
	}
	return set_name(identity, RUNTIME_CONTAINERD, string_at(labels, "nerdctl/name"));
}

static bool read_bundle(const struct runtime_roots *roots, char *path, struct identity *identity)
{
	json_auto_t *config = runtime_read_json(roots, path);

	return take_labels(json_object_get(config, "annotations"), identity);
}

static bool read_docker_container(const struct runtime_roots *roots, const char *root,
				  struct identity *identity)
{
	json_auto_t *config = runtime_read_json(
		roots, mem_format("%s/containers/%s/config.v2.json", root, identity->id));
	const char *name = string_at(config, "Name");

	return take_labels(json_object_get(json_object_get(config, "Config"), "Labels"),
			   identity) ||
	       set_name(identity, RUNTIME_DOCKER, name ? name + (*name == '/') : NULL);
}

/* With userns-remap, Docker keeps everything one level down, in UID.GID of the remapped root. */
static bool ask_docker(const struct runtime_roots *roots, const char *root,
		       struct identity *identity)
{
	scoped(closedir_p) DIR *directory = NULL;

	if (read_docker_container(roots, root, identity))
		return true;
	directory = runtime_open_directory(roots, mem_strdup(root));
	for (const char *name; (name = next_name(directory));) {
		scoped(free_p) char *remapped = mem_format("%s/%s", root, name);

		if (!name[strspn(name, "0123456789.")] &&
		    read_docker_container(roots, remapped, identity))
			return true;
	}
	return false;
}

static bool ask_containerd(const struct runtime_roots *roots, const char *root,
			   struct identity *identity)
{
	scoped(closedir_p) DIR *namespaces =
		runtime_open_directory(roots, mem_format("%s/" TASKS, root));

	for (const char *name; (name = next_name(namespaces));)
		if (read_bundle(
			    roots,
			    mem_format("%s/" TASKS "/%s/%s/config.json", root, name, identity->id),
			    identity))
			return true;
	return false;
}

static bool read_container_list(const struct runtime_roots *roots, char *path,
				struct identity *identity)
{
	json_auto_t *list = runtime_read_json(roots, path);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *entry = json_array_get(list, i);

		if (strcmp(string_at(entry, "id") ?: "", identity->id) == 0)
			return set_name(identity, RUNTIME_PODMAN,
					json_string_value(json_array_get(
						json_object_get(entry, "names"), 0)));
	}
	return false;
}

/* There is a directory DRIVER-containers for each storage driver. */
static bool ask_storage(const struct runtime_roots *roots, const char *root,
			struct identity *identity)
{
	scoped(closedir_p) DIR *directory = runtime_open_directory(roots, mem_strdup(root));
	/* CRI-O's own names are made up from the pod's. */
	bool has_names = identity->runtime != RUNTIME_KUBERNETES;

	for (const char *name; (name = next_name(directory));)
		if (text_ends_with(name, "-containers") &&
		    (read_bundle(
			     roots,
			     mem_format("%s/%s/%s/userdata/config.json", root, name, identity->id),
			     identity) ||
		     (has_names &&
		      (read_container_list(roots, mem_format("%s/%s/containers.json", root, name),
					   identity) ||
		       read_container_list(roots,
					   mem_format("%s/%s/volatile-containers.json", root, name),
					   identity)))))
			return true;
	return false;
}

/* POD_NAMESPACE_CONTAINER-ID.log, which the kubelet cuts to fit a file's name. */
static bool ask_container_logs(const struct runtime_roots *roots, struct identity *identity)
{
	scoped(closedir_p) DIR *directory =
		runtime_open_directory(roots, mem_strdup("/var/log/containers"));

	for (const char *name; (name = next_name(directory));) {
		scoped(free_p) char *copy = mem_strdup(name);
		char *id = strrchr(copy, '-'), *rest = copy, *pod, *namespace;
		size_t length = id ? strcspn(++id, ".") : 0;

		if (length < (strlen(name) == NAME_MAX ? MIN_CUT_ID_LENGTH : CONTAINER_ID_LENGTH) ||
		    !id || strncmp(id, identity->id, length) != 0)
			continue;
		id[-1] = '\0';
		pod = strsep(&rest, "_");
		namespace = strsep(&rest, "_");
		if (rest && *pod && set_name(identity, RUNTIME_KUBERNETES, rest)) {
			set_pod(identity, namespace, pod);
			return true;
		}
	}
	return false;
}

/* NAMESPACE_POD_UID */
static void ask_pod_logs(const struct runtime_roots *roots, struct identity *identity)
{
	scoped(closedir_p) DIR *directory =
		runtime_open_directory(roots, mem_strdup("/var/log/pods"));

	for (const char *name; (name = next_name(directory));) {
		scoped(free_p) char *copy = mem_strdup(name);
		char *rest = copy, *namespace = strsep(&rest, "_"), *pod = strsep(&rest, "_");

		if (rest && *pod && strcmp(rest, identity->pod_uid) == 0)
			set_pod(identity, namespace, pod);
	}
}

/*
 * A user's directory may name the containers in that user's session, and those in no session, since
 * nothing tells whose they are. It may never name a pod's.
 */
static bool may_answer(const struct runtime_root *root, const struct identity *identity,
		       bool as_user)
{
	if (!as_user)
		return root->owner == OWNER_SYSTEM;
	return root->owner != OWNER_SYSTEM &&
	       (root->owner == identity->user || identity->user < 0) && !*identity->pod_uid;
}

static bool ask_roots(const struct runtime_roots *roots, struct identity *identity, bool as_user)
{
	vec_for_each(root, &roots->docker)
		if (may_answer(root, identity, as_user) && ask_docker(roots, root->path, identity))
			return true;
	vec_for_each(root, &roots->containerd)
		if (may_answer(root, identity, as_user) &&
		    ask_containerd(roots, root->path, identity))
			return true;
	vec_for_each(root, &roots->storage)
		if (may_answer(root, identity, as_user) && ask_storage(roots, root->path, identity))
			return true;
	return false;
}

static bool ask_system(const struct runtime_roots *roots, struct identity *identity)
{
	return ask_roots(roots, identity, false) || ask_container_logs(roots, identity);
}

/* The length of the part of path that is the cgroup at `directory`, or 0. */
static size_t common_cgroup(const char *directory, bool is_only_hierarchy, const char *path)
{
	const char *own = text_after(directory, "/sys/fs/cgroup/"), *below;

	own = own && !is_only_hierarchy ? strchr(own, '/') : own ? own - 1 : NULL;
	below = own ? text_after_path(path, own) : NULL;
	return below ? (size_t)(below - path) : 0;
}

/* runc by itself: a container's ID is any word, and only its state tells its cgroup. */
static bool ask_runc(const struct runtime_roots *roots, const char *path, struct identity *identity)
{
	scoped(closedir_p) DIR *directory = runtime_open_directory(roots, mem_strdup(RUNC_STATE));

	for (const char *name; (name = next_name(directory));) {
		json_auto_t *state = NULL;
		const char *controller;
		bool is_v2;
		json_t *value;

		if (strlen(name) == CONTAINER_ID_LENGTH) /* another runtime's */
			continue;
		state = runtime_read_json(roots, mem_format(RUNC_STATE "/%s/state.json", name));
		identity->may_improve |= !state;
		is_v2 = json_object_size(json_object_get(state, "cgroup_paths")) == 1 &&
			json_object_get(json_object_get(state, "cgroup_paths"), "");
		json_object_foreach(json_object_get(state, "cgroup_paths"), controller, value)
		{
			identity->root_length =
				common_cgroup(json_string_value(value) ?: "",
					      is_v2 && !text_after(json_string_value(value) ?: "",
								   "/sys/fs/cgroup/unified/"),
					      path);
			if (identity->root_length)
				return set_name(identity, RUNTIME_RUNC, name);
		}
	}
	return false;
}

/* ctr puts a container in /NAMESPACE/ID, where the ID is any word. */
static bool ask_ctr(const struct runtime_roots *roots, const char *path, struct identity *identity)
{
	vec_for_each(root, &roots->containerd) {
		scoped(closedir_p) DIR *namespaces = NULL;

		/* These names have no ID to check, so a user's directory could claim any cgroup. */
		if (root->owner != OWNER_SYSTEM)
			continue;
		namespaces = runtime_open_directory(roots, mem_format("%s/" TASKS, root->path));
		for (const char *namespace; (namespace = next_name(namespaces));) {
			scoped(free_p) char *part = mem_format("/%s/", namespace), *name = NULL;
			scoped(closedir_p) DIR *task = NULL;
			const char *at = strstr(path, part);

			if (!at)
				continue;
			at += strlen(part);
			name = mem_format("%.*s", (int)strcspn(at, "/"), at);
			task = runtime_open_directory(
				roots, mem_format("%s/" TASKS "%s%s", root->path, part, name));
			if (task && set_name(identity, RUNTIME_CONTAINERD, name)) {
				identity->root_length = at + strlen(name) - path;
				return true;
			}
		}
	}
	return false;
}

struct identity runtime_identify(struct runtime_roots *roots, const char *cgroup_path)
{
	struct identity identity = identity_from_path(cgroup_path);

	if (identity.runtime == RUNTIME_NONE && !ask_ctr(roots, cgroup_path, &identity))
		ask_runc(roots, cgroup_path, &identity);
	if (!*identity.id || ask_system(roots, &identity))
		return identity;
	/* Twice, as a search that finds something in the settings does not read the daemons. */
	for (int i = 0; i < 2; i++)
		if (runtime_roots_search(roots, identity.user) && ask_system(roots, &identity))
			return identity;
	/* Users come last, so that none can rename a container of the system's. */
	if (!ask_roots(roots, &identity, true) && *identity.pod_uid)
		ask_pod_logs(roots, &identity);
	return identity;
}
