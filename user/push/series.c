#include "push/series.h"

#include "base/hash.h"
#include "base/text.h"
#include "push/service_name.h"
#include "workload/identity.h"

#define HOST_LABEL "host"
#define SERVICE_LABEL "service_name"
#define HASH_KEY 0x243f6a8885a308d3 /* any with many bits will do */

/* Our labels for Pyroscope, and what OpenTelemetry's semantic conventions call them. */
static const char *const synonyms[][NR_PROTOCOLS] = {
	{ HOST_LABEL, "host.name" },	       { SERVICE_LABEL, "service.name" },
	{ "container", "container.name" },     { "pod", "k8s.pod.name" },
	{ "namespace", "k8s.namespace.name" }, { "cgroup", "process.linux.cgroup" },
};

/* A name as the series' protocol has it. The caller frees it. */
static char *spell(const struct series *series, const char *name)
{
	char *spelled;

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		for (enum protocol protocol = 0; protocol < NR_PROTOCOLS; protocol++)
			if (strcmp(name, synonyms[i][protocol]) == 0)
				return mem_strdup(synonyms[i][series->protocol]);
	spelled = mem_strdup(name);
	for (char *at = spelled; series->protocol == PROTOCOL_PYROSCOPE && (at = strchr(at, '.'));)
		*at = '_';
	return spelled;
}

static const char *find(const struct series *series, const char *name)
{
	scoped(free_p) char *spelled = spell(series, name);

	vec_for_each(label, &series->labels)
		if (strcmp(label->name, spelled) == 0)
			return label->value;
	return NULL;
}

/* The first of a name wins, and an empty value is left out. */
static void add(struct series *series, const char *name, const char *raw_value)
{
	char value[MAX_LABEL_VALUE_BYTES + 1];

	if (text_clean(value, sizeof(value), raw_value) && !find(series, name))
		vec_push(&series->labels, { spell(series, name), mem_strdup(value) });
}

static void add_labels(struct series *series, char *const *labels)
{
	if (!*labels[OWNER_RUNTIME]) {
		add(series, "cgroup", labels[OWNER_NAME]);
		return;
	}
	add(series, "container",
	    *labels[OWNER_CONTAINER] ? labels[OWNER_CONTAINER] : labels[OWNER_NAME]);
	add(series, "pod", labels[OWNER_POD]);
	add(series, "namespace", labels[OWNER_NAMESPACE]);
}

/* The other kinds of container say what started one, or nothing. */
static bool is_container_runtime(const char *kind)
{
	static const enum runtime runtimes[] = { RUNTIME_DOCKER, RUNTIME_PODMAN, RUNTIME_CONTAINERD,
						 RUNTIME_CRI_O,	 RUNTIME_LXC,	 RUNTIME_RUNC };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (strcmp(kind, identity_kind(&(struct identity){ runtimes[i] })) == 0)
			return true;
	return false;
}

static void add_attributes(struct series *series, char *const *labels)
{
	if (!*labels[OWNER_RUNTIME]) {
		add(series, "process.linux.cgroup", labels[OWNER_PATH]);
		return;
	}
	add(series, "container.id", labels[OWNER_ID]);
	if (is_container_runtime(labels[OWNER_RUNTIME]))
		add(series, "container.runtime.name", labels[OWNER_RUNTIME]);
	add(series, "k8s.pod.uid", identity_from_path(labels[OWNER_PATH]).pod_uid);
	if (*labels[OWNER_POD]) {
		add(series, "k8s.namespace.name", labels[OWNER_NAMESPACE]);
		add(series, "k8s.pod.name", labels[OWNER_POD]);
		add(series, "k8s.container.name", labels[OWNER_CONTAINER]);
	} else {
		add(series, "container.name", labels[OWNER_CONTAINER]);
		add(series, "aws.ecs.task.family", labels[OWNER_NAMESPACE]);
	}
}

struct series series_new(const struct push_settings *settings, const struct interval *interval,
			 const struct owner *owner)
{
	const struct sample_type *type = &interval->accounting.type;
	scoped(free_p) char *service = NULL;
	struct series series = { settings->protocol };

	if (series.protocol == PROTOCOL_PYROSCOPE)
		add(&series, "__name__",
		    sample_type_is_cpu(type)	? "process_cpu"
		    : sample_type_is_wall(type) ? "wall"
						: "perf_event");
	for (size_t i = 0; i < settings->nr_labels; i++) {
		scoped(free_p) char *name = mem_strdup(settings->labels[i]);
		char *value = name;

		strsep(&value, "=");
		add(&series, name, value);
	}
	add(&series, HOST_LABEL, interval->host);
	service = service_name_of(owner, find(&series, HOST_LABEL) ?: "");
	add(&series, SERVICE_LABEL, service);
	if (series.protocol == PROTOCOL_PYROSCOPE)
		add_labels(&series, owner->labels);
	else
		add_attributes(&series, owner->labels);
	return series;
}

void series_free(struct series *series)
{
	vec_for_each(label, &series->labels) {
		free(label->name);
		free(label->value);
	}
	vec_free(&series->labels);
}

const char *series_service(const struct series *series)
{
	return find(series, SERVICE_LABEL);
}

uint64_t series_hash(const struct series *series)
{
	uint64_t hash = HASH_KEY;

	vec_for_each(label, &series->labels) {
		hash = hash_with_key(hash, label->name, strlen(label->name));
		hash = hash_with_key(hash, label->value, strlen(label->value));
	}
	return hash;
}
