#include "elf/thread_locals.h"
#include "fixture.h"

/* musl's compiler does not look for the kernel's headers. */
#define COMPILE                                                             \
	"%s -w -O1 -D_GNU_SOURCE $SEEDS/../../workloads/thread_local.c %s " \
	"-idirafter /usr/include -idirafter /usr/include/$($CC -dumpmachine)"

static void check(const char *library, enum thread_local_model model, const char *environment)
{
	struct thread_local_route route;

	shell("nm fixture >labels");
	route = thread_locals_find(fixture_load("fixture")->elf, "variable");
	assert_int_equal(route.model, model);
	shell("%s ./%s '%s' %llu %d %d %d", environment, *library ? "reader" : "fixture", library,
	      route.slot_vaddr, route.offset, route.model, route.is_musl);
}

static void check_all_models(const char *compiler)
{
	static const char *const programs[] = { "-DHOLDER -DREADER -o fixture -pie",
						"-DHOLDER -DREADER -o fixture -static" };
	static const struct {
		const char *flags;
		enum thread_local_model model;
	} libraries[] = {
		{ "", THREAD_LOCAL_MODULE },
		{ "-DLINKAGE=static", THREAD_LOCAL_MODULE },
		{ "-mtls-dialect=gnu2", THREAD_LOCAL_DESCRIPTOR },
		{ "-ftls-model=initial-exec", THREAD_LOCAL_DISTANCE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		shell(COMPILE, compiler, programs[i]);
		check("", THREAD_LOCAL_FIXED, "");
	}
	shell(COMPILE, compiler, "-DREADER -o reader");
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		shell(COMPILE " -DHOLDER -fPIC -shared -o fixture", compiler, libraries[i].flags);
		check("./fixture", libraries[i].model, "LD_PRELOAD=./fixture");
		/* A library that comes late can have no room at a fixed distance. */
		if (libraries[i].model != THREAD_LOCAL_DISTANCE)
			check("./fixture", libraries[i].model,
			      "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0");
	}
}

TEST(thread_local_is_found_in_every_model_under_glibc)
{
	check_all_models("gcc");
}

TEST(thread_local_is_found_in_every_model_under_musl)
{
	check_all_models("musl-gcc");
}
