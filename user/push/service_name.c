/*
 * No API server is asked, so the parts of a name that a controller generates are told by their
 * shape. A name that a person chose may have the same shape, and then loses that part too.
 */
#include "push/service_name.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define ANY SIZE_MAX
#define UUID_LENGTH 36
#define SWARM_ID_LENGTH 25

/* From k8s.io/apimachinery/pkg/util/rand. A template's hash is a decimal number, mapped into it. */
#define POD_RANDOM "bcdfghjklmnpqrstvwxz2456789"
#define POD_HASH "456789bcdf"
#define POD_RANDOM_LENGTH 5
#define MAX_GENERATED_LENGTH 63
#define MAX_COUNTER_DIGITS 5 /* of a replica, an index or a revision; a time or a hash has more */
#define MIN_ID_LENGTH 12
#define AIRFLOW_RANDOM_LENGTH 8

/* Takes off a last word of `least` to `most` of those characters, with its separator. */
static bool cut_word(char *name, char separator, const char *characters, size_t least, size_t most)
{
	char *at = strrchr(name, separator);
	size_t length = at ? strlen(at + 1) : 0;

	if (!at || at == name || length < least || length > most ||
	    strspn(at + 1, characters) != length)
		return false;
	*at = '\0';
	return true;
}

/* Takes off a last dash and `word`, or a last dash and a UUID if `word` is NULL. */
static bool cut_ending(char *name, const char *word)
{
	size_t length = strlen(name), cut = word ? strlen(word) : UUID_LENGTH;
	char *at = name + length - MIN(length, cut + 1);

	if (at == name || *at != '-' ||
	    (word ? strcmp(at + 1, word) != 0 : strspn(at + 1, HEX "-") != cut))
		return false;
	*at = '\0';
	return true;
}

/* The length of the generated word or UUID that `text` begins with, or 0. */
static size_t generated_length(const char *text)
{
	size_t length = strcspn(text, "-");
	/* These have no vowel, and so look random. */
	bool is_real =
		text_after(text, "https") || text_after(text, "mssql") || text_after(text, "pgsql");

	if (length == 8 && strspn(text, HEX "-") >= UUID_LENGTH &&
	    (!text[UUID_LENGTH] || text[UUID_LENGTH] == '-'))
		return UUID_LENGTH;
	if ((length == POD_RANDOM_LENGTH && strspn(text, POD_RANDOM) == length && !is_real) ||
	    (length > MAX_COUNTER_DIGITS && strspn(text, DIGITS) == length) ||
	    (length >= MIN_ID_LENGTH && strspn(text, HEX) == length))
		return length;
	return 0;
}

/* For pods that are named after a run, whose own name is generated. The first word stays. */
static void drop_generated_words(char *name)
{
	for (char *dash = strchrnul(name + 1, '-'); *dash;) {
		size_t length = generated_length(dash + 1);
		const char *rest = dash + 1 + length;

		if (length)
			memmove(dash, rest, strlen(rest) + 1);
		else
			dash = strchrnul(dash + 1, '-');
	}
}

static bool cut_counter(char *name)
{
	return cut_word(name, '-', DIGITS, 1, MAX_COUNTER_DIGITS);
}

/* NAME-REVISION-ROLE becomes NAME-ROLE. The last role is Knative's, and the others OpenShift's. */
static void drop_revision(char *name)
{
	static const char *const roles[] = { "build",	 "deploy",    "hook-pre",
					     "hook-mid", "hook-post", "deployment" };

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (cut_ending(name, roles[i])) {
			cut_counter(name);
			sprintf(name + strlen(name), "-%s", roles[i]);
			return;
		}
}

/* What stands before the random ending that the API server gives a controller's pod. */
static void cut_to_controller(char *prefix)
{
	if (cut_word(prefix, '-', POD_HASH, 6, 10)) { /* a Deployment's template */
		drop_revision(prefix);
		return;
	}
	cut_counter(prefix); /* an indexed Job's index, or a DeploymentConfig's revision */
	if (!cut_word(prefix, '-', DIGITS, 8, 10)) /* a CronJob's minute */
		drop_generated_words(prefix);
}

/*
 * The same for a pod's name of the greatest length. Its prefix was cut short to make room, anywhere
 * in the hash or the minute. An indexed Job's "-INDEX-" is put back after that cut.
 */
static void cut_shortened_to_controller(char *prefix)
{
	if (cut_ending(prefix, "")) {
		if (cut_counter(prefix)) {
			if (!cut_ending(prefix, ""))
				cut_word(prefix, '-', DIGITS, 1, 10);
		} else {
			cut_to_controller(prefix);
		}
	} else if (!cut_word(prefix, '-', POD_HASH, 1, 10)) {
		cut_word(prefix, '-', DIGITS, 1, 10);
	}
}

/*
 * GitLab's runner-TOKEN-project-ID-concurrent-SLOT, and whatever follows, as a pod or a container.
 */
static bool cut_to_gitlab_project(char *name)
{
	char *slot = text_after(name, "runner-") ? strstr(name, "-concurrent-") : NULL;

	if (slot)
		*slot = '\0';
	return slot;
}

static void cut_to_workload(char *pod, const char *container, const char *host)
{
	size_t length = strlen(pod);

	if (cut_ending(pod, host) || cut_to_gitlab_project(pod)) /* the first is a static pod */
		return;
	/*
	 * Airflow's ending has any letters, so only the name of its container tells it from a word.
	 */
	if (strcmp(container, "base") == 0 &&
	    cut_word(pod, '-', DIGITS LETTERS, AIRFLOW_RANDOM_LENGTH, AIRFLOW_RANDOM_LENGTH))
		return;
	if (cut_word(pod, '-', DIGITS, MAX_COUNTER_DIGITS + 1, ANY)) { /* Argo's hash of a step */
		drop_generated_words(pod);
	} else if (length == MAX_GENERATED_LENGTH &&
		   strspn(pod + length - POD_RANDOM_LENGTH, POD_RANDOM) == POD_RANDOM_LENGTH) {
		pod[length - POD_RANDOM_LENGTH] = '\0';
		cut_shortened_to_controller(pod);
	} else if (cut_word(pod, '-', POD_RANDOM, POD_RANDOM_LENGTH, POD_RANDOM_LENGTH)) {
		cut_to_controller(pod);
	} else if (!cut_counter(pod) || text_ends_with(pod, "-exec")) {
		/* Unless it is a StatefulSet's. Spark's executors have a counter too. */
		drop_revision(pod);
		drop_generated_words(pod);
	}
}

static void cut_to_service(char *container)
{
	if (cut_to_gitlab_project(container))
		return;
	if (cut_word(container, '.', DIGITS LETTERS, SWARM_ID_LENGTH, SWARM_ID_LENGTH)) {
		cut_word(container, '.', DIGITS LETTERS, 1, SWARM_ID_LENGTH); /* its slot or node */
		return;
	}
	/* Nomad's allocations, and Compose's one-off runs and replicas. */
	if (!cut_ending(container, NULL) && !cut_word(container, '-', HEX, 8, ANY) &&
	    !cut_word(container, '-', DIGITS, 1, 3))
		cut_word(container, '_', DIGITS, 1, 3);
}

static void cut_to_template(char *unit)
{
	bool is_scope = text_ends_with(unit, ".scope");

	cut_word(unit, '.', LETTERS, 1, ANY);
	*strchrnul(unit + 1, '@') = '\0';
	/* systemd-run's run-r1f2e..., run-u12 and run-p34-i56. */
	if (text_after(unit, "run-") && unit[4] && strchr("rup", unit[4]) &&
	    strpbrk(unit, DIGITS) && !unit[5 + strspn(unit + 5, HEX "-i")])
		unit[strlen("run")] = '\0';
	/* A scope is made for one run, and has a number or an ID. Sessions have "12" or "c3". */
	else if (is_scope && !cut_ending(unit, NULL) && !cut_word(unit, '-', HEX, 8, ANY))
		cut_word(unit, '-', DIGITS "c", 1, ANY);
}

char *service_name_of(const struct owner *owner, const char *host)
{
	char *const *labels = owner->labels;
	scoped(free_p) char *name = NULL;

	if (*labels[OWNER_POD]) {
		name = mem_strdup(labels[OWNER_POD]);
		cut_to_workload(name, labels[OWNER_CONTAINER], host);
		return mem_format("%s/%s%s%s", labels[OWNER_NAMESPACE], name,
				  *labels[OWNER_CONTAINER] ? "/" : "", labels[OWNER_CONTAINER]);
	}
	if (*labels[OWNER_CONTAINER]) {
		name = mem_strdup(labels[OWNER_CONTAINER]);
		cut_to_service(name);
		if (*labels[OWNER_NAMESPACE]) /* an ECS task's family */
			return mem_format("%s/%s", labels[OWNER_NAMESPACE], name);
	} else if (*labels[OWNER_RUNTIME]) {
		name = mem_strdup(labels[OWNER_RUNTIME]); /* as its ID would change */
	} else if (*labels[OWNER_UNIT]) {
		name = mem_strdup(labels[OWNER_UNIT]);
		cut_to_template(name);
	} else {
		name = mem_strdup(*labels[OWNER_PATH] ? labels[OWNER_PATH] : "/");
	}
	return take(name);
}
