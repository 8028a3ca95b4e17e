/* What HotSpot's arm64 instructions say of a frame, on whatever machine runs the tests. */
#define UNWIND_ARM64 1

#pragma GCC diagnostic ignored "-Wunused-function" /* most of the walker is */

#include "hotspot_arm64.h"
#include "unit.h"

#define BASE 0x1000
#define MAX_INSTRUCTIONS 32

struct instruction {
	uint32_t code;
	uint64_t shape; /* of the frame, before it runs */
};

static uint32_t code[MAX_INSTRUCTIONS];

static int unwind_read(const void *memory, __u64 address, void *to, __u32 size)
{
	if (address - BASE > sizeof(code) - size)
		return -1;
	memcpy(to, (const char *)code + (address - BASE), size);
	return 0;
}

/* The rest of the platform has no part in this. */
#define ABSENT(signature) \
	static signature  \
	{                 \
		return 0; \
	}
ABSENT(struct interpreter_walk *walk_current_interpreter(void))
ABSENT(struct walk *walk_current(void))
ABSENT(__u64 walk_now_ns(void))
ABSENT(__u64 walk_budget_ns(void))
ABSENT(__u64 walk_function_seed(const struct walk *w))
ABSENT(int walk_send_function(struct walk *w, struct code_record *record, __u64 size))

static void assert_shapes(const struct instruction *instructions, size_t count)
{
	for (size_t i = 0; i < MAX_INSTRUCTIONS; i++)
		code[i] = i < count ? instructions[i].code : 0;
	for (size_t i = 0; i < count; i++)
		assert_int_equal(hotspot_body_shape(BASE + 4 * i, 96), instructions[i].shape);
}

/* The instructions are as Java 25.0.5 prints them, with G1 and -XX:+PrintNativeNMethods. */
TEST(hotspot_arm64_wrapper_has_no_frame_once_it_leaves)
{
	static const struct instruction near[] = {
		{ 0xf9428f82, HOTSPOT_FRAME_WHOLE }, /* ldr x2, [x28, #1304] */
		{ 0xf900805f, HOTSPOT_FRAME_WHOLE }, /* str xzr, [x2, #256] */
		{ 0x910003bf, HOTSPOT_FRAME_WHOLE }, /* mov sp, x29 */
		{ ARM64_POP_RECORD, HOTSPOT_FRAME_ONLY_FP },
		{ 0xf9401788, HOTSPOT_FRAME_NONE }, /* ldr x8, [x28, #40] */
		{ 0x36000088, HOTSPOT_FRAME_NONE }, /* tbz w8, #0, over the next three */
		{ 0x10ffffe8, HOTSPOT_FRAME_NONE }, /* adr x8 */
		{ 0xf902a388, HOTSPOT_FRAME_NONE }, /* str x8, [x28, #1344] */
		{ 0x17fce70a, HOTSPOT_FRAME_NONE }, /* b */
		{ 0xf9400788, HOTSPOT_FRAME_NONE }, /* ldr x8, [x28, #8] */
		{ 0xb5000048, HOTSPOT_FRAME_NONE }, /* cbnz x8 */
		{ ARM64_RET, HOTSPOT_FRAME_NONE },
		{ 0x17fbf336, HOTSPOT_FRAME_NONE },  /* b */
		{ 0xf81f83a0, HOTSPOT_FRAME_WHOLE }, /* stur x0, [x29, #-8]: a slow path */
		{ 0xd284bd08, HOTSPOT_FRAME_WHOLE }, /* mov x8, #9704 */
	};

	assert_shapes(near, ARRAY_SIZE(near));
}

/* The same with -XX:ReservedCodeCacheSize=512m. */
TEST(hotspot_arm64_wrapper_has_no_frame_in_its_far_jumps)
{
	static const struct instruction far[] = {
		{ ARM64_POP_RECORD, HOTSPOT_FRAME_ONLY_FP },
		{ 0xf9401788, HOTSPOT_FRAME_NONE }, /* ldr x8, [x28, #40] */
		{ 0x360000c8, HOTSPOT_FRAME_NONE }, /* tbz w8, #0, over the next five */
		{ 0x10ffffe8, HOTSPOT_FRAME_NONE }, /* adr x8 */
		{ 0xf902a388, HOTSPOT_FRAME_NONE }, /* str x8, [x28, #1344] */
		{ 0x90fff9c8, HOTSPOT_FRAME_NONE }, /* adrp x8 */
		{ 0x91000108, HOTSPOT_FRAME_NONE }, /* add x8, x8, #0 */
		{ 0xd61f0100, HOTSPOT_FRAME_NONE }, /* br x8 */
		{ 0xf9400788, HOTSPOT_FRAME_NONE }, /* ldr x8, [x28, #8] */
		{ 0xb5000048, HOTSPOT_FRAME_NONE }, /* cbnz x8 */
		{ ARM64_RET, HOTSPOT_FRAME_NONE },
		{ 0xf0fff7c8, HOTSPOT_FRAME_NONE },  /* adrp x8 */
		{ 0x91020108, HOTSPOT_FRAME_NONE },  /* add x8, x8, #128 */
		{ 0xd61f0100, HOTSPOT_FRAME_NONE },  /* br x8 */
		{ 0xf81f83a0, HOTSPOT_FRAME_WHOLE }, /* stur x0, [x29, #-8]: a slow path */
	};

	assert_shapes(far, ARRAY_SIZE(far));
}

TEST(hotspot_arm64_method_has_its_frames_height_until_sp_is_raised)
{
	static const struct instruction epilogue[] = {
		{ 0xa9457bfd, HOTSPOT_FRAME_WHOLE }, /* ldp x29, x30, [sp, #80] */
		{ 0x910183ff, HOTSPOT_PARTIAL(96) }, /* add sp, sp, #96 */
		{ 0xf9401788, HOTSPOT_FRAME_NONE },  /* ldr x8, [x28, #40] */
		{ 0xeb2863ff, HOTSPOT_FRAME_NONE },  /* cmp sp, x8 */
		{ 0x54000048, HOTSPOT_FRAME_NONE },  /* b.hi */
		{ ARM64_RET, HOTSPOT_FRAME_NONE },
	};

	assert_shapes(epilogue, ARRAY_SIZE(epilogue));
}
