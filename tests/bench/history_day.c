/*
 * history_day DIR FIRST STEP < NAMES: writes intervals FIRST, FIRST + STEP... of a made-up day.
 *
 * The host has four busy cores at 19 Hz, which 200 Kubernetes containers share by Zipf's law. Each
 * runs one of 40 programs. A program is a call tree over real names, one on each line of NAMES: a
 * trunk of fixed frames, and below it calls of which the first is the likeliest. So a few stacks
 * are hot, and most are seen once. A fifth of them end in the kernel. Samples fall in any second
 * alike, which is what takes the most room.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/log.h"
#include "history/interval_writer.h"
#include "profile/times.h"
#include "sampler/sampler.h"

#define NR_INTERVALS 1440
#define NR_CONTAINERS 200
#define NR_PROGRAMS 40
#define NR_CORES 4
#define FREQUENCY_HZ 19
#define INTERVAL_S 60
#define DAY_START_S 1772323200ULL
#define FUNCTIONS_IN_PROGRAM 3000
#define NR_SYSTEM_CALLS 12

static VEC(char *) names;

/* Equal arguments give equal numbers in every run. */
static uint64_t mix(uint64_t a, uint64_t b)
{
	return hash_with_key(a, &b, sizeof(b));
}

static bool chance(unsigned int percent)
{
	return lrand48() % 100 < percent;
}

/* Two functions in five have a choice of callees. */
static uint64_t callee_of(uint64_t function)
{
	uint64_t rank = 0;

	while (function % 5 < 2 && rank < 8 && chance(40))
		rank++;
	return mix(function, rank);
}

static uint32_t add_calls(struct profile *profile, uint32_t node, uint64_t program,
			  uint64_t function, size_t nr_fixed, enum frame_kind kind)
{
	for (size_t depth = 0; depth < nr_fixed || chance(kind == FRAME_KERNEL ? 80 : 92);
	     depth++) {
		size_t name = (program + function % FUNCTIONS_IN_PROGRAM) % names.count;

		node = profile_child(profile, node,
				     profile_frame(profile, kind, names.items[name]));
		function = depth < nr_fixed ? mix(function, 0) : callee_of(function);
	}
	return node;
}

static void add_sample(struct profile *profile, uint32_t node, uint64_t program)
{
	node = add_calls(profile, node, program, program, 6 + program % 12, FRAME_NATIVE);
	if (chance(20))
		node = add_calls(profile, node, 0, mix(0, lrand48() % NR_SYSTEM_CALLS), 3,
				 FRAME_KERNEL);
	profile_count(profile, node, 1);
	times_add(profile->times, node, 1,
		  mix(profile->samples, profile->times->start_wall_ns) % (INTERVAL_S * NS_PER_S));
}

static struct owner owner_numbered(size_t number)
{
	char *id = mem_format("%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64,
			      mix(number, 1), mix(number, 2), mix(number, 3), mix(number, 4));
	uint64_t high = mix(number, 5), low = mix(number, 6);
	char *namespace = mem_format("team-%zu", number % 12);
	char *pod =
		mem_format("service-%zu-%09" PRIx64 "-%05" PRIx64, number, high >> 28, low >> 44);
	char *container = mem_format("app-%zu", number);
	char *unit = mem_format("cri-containerd-%s.scope", id);
	char *path = mem_format(
		"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%08x_%04x_%04x_%04x_%012" PRIx64
		".slice/%s",
		(uint32_t)high, (uint16_t)(high >> 32), (uint16_t)(high >> 48), (uint16_t)low,
		low >> 16, unit);

	return (struct owner){ .labels = {
				       [OWNER_NAME] =
					       mem_format("%s/%s/%s", namespace, pod, container),
				       [OWNER_PATH] = path,
				       [OWNER_RUNTIME] = mem_strdup("containerd"),
				       [OWNER_ID] = id,
				       [OWNER_NAMESPACE] = namespace,
				       [OWNER_POD] = pod,
				       [OWNER_CONTAINER] = container,
				       [OWNER_UNIT] = unit,
				       [OWNER_OTHER_PATHS] = mem_strdup(""),
			       } };
}

static uint64_t samples_of(size_t number)
{
	double sum = 0;

	for (size_t rank = 1; rank <= NR_CONTAINERS; rank++)
		sum += 1.0 / (double)rank;
	return (uint64_t)((0.5 + drand48()) * NR_CORES * FREQUENCY_HZ * INTERVAL_S / sum /
				  (double)(number + 1) +
			  drand48());
}

static void add_container(struct recording *recording, size_t number)
{
	struct profile *profile = recording->profile;
	struct owner owner = owner_numbered(number);
	struct labels labels = {
		{ [GROUP_CGROUP] = owner.labels[OWNER_NAME], [GROUP_PROCESS] = "server" }, number
	};
	uint32_t node = labels_root(profile, TOP_OWNER, &usual_groups, &labels);

	owner.written = samples_of(number);
	for (uint64_t i = 0; i < owner.written; i++)
		add_sample(profile, node, mix(number % NR_PROGRAMS, 0));
	vec_push(&recording->accounting.owners, owner);
}

static int write_interval(const char *directory, uint64_t number)
{
	struct interval_facts facts = { { (DAY_START_S + number * INTERVAL_S) * 1000,
					  INTERVAL_S * 1000ULL, number },
					"bench" };
	scoped(free_p) char *path = mem_format("%s/%s", directory, catalog_name(&facts.stamp).text);
	scoped(close_p) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	scoped(recording_free) struct recording recording = {
		profile_new(1 << 20),
		{ .sampler = "bpf",
		  .type = { "cpu-clock", UNIT_CPU_NS, NS_PER_S / FREQUENCY_HZ, FREQUENCY_HZ },
		  .duration_ns = INTERVAL_S * NS_PER_S }
	};
	scoped(vec_free) byte_vec bytes = { 0 };
	int err = fd < 0 ? -errno : 0;

	recording.profile->times = times_new(facts.stamp.start_ms * NS_PER_MS, NS_PER_S);
	srand48((long)number);
	for (size_t i = 0; i < NR_CONTAINERS; i++)
		add_container(&recording, i);
	sampler_list_reasons(&recording.accounting);
	recording.accounting.samples = recording.accounting.written = recording.profile->samples;
	bytes = interval_encode(&recording, &facts);
	err = err ?: io_write(fd, bytes.items, bytes.count);
	return err ? log_failure(err, "cannot write %s: %s", path, strerror(-err)) : 0;
}

int main(int argc, char **argv)
{
	char name[PROFILE_MAX_NAME_BYTES + 1];

	while (argc == 4 && scanf(" %1024[^\n]", name) == 1)
		vec_push(&names, mem_strdup(name));
	if (!names.count)
		return log_failure(2, "usage: history_day DIR FIRST STEP < NAMES");
	for (long number = atol(argv[2]); number < NR_INTERVALS; number += MAX(atol(argv[3]), 1))
		if (write_interval(argv[1], number))
			return 1;
	return 0;
}
