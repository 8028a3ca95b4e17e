/* What HotSpot's arm64 instructions say of a frame, on whatever machine runs the tests. */
#define UNWIND_ARM64 1

#pragma GCC diagnostic ignored "-Wunused-function" /* most of the walker is */

#include "hotspot_arm64.h"
#include "unit.h"

#define BASE 0x1000
#define NOP 0xd503201f

/* The end of a native method's wrapper in Java 25, and a slow path that has the frame again. */
static const uint32_t code[] = {
	NOP,
	0x910003bf, /* mov sp, x29 */
	ARM64_POP_RECORD,
	0xf9401788, /* ldr x8, [x28, #40] */
	0x360000c8, /* tbz w8, #0, over the next five */
	0x10ffffe8, /* adr x8 */
	0xf902a388, /* str x8, [x28, #1344] */
	0x90000008, /* adrp x8 */
	0x91000108, /* add x8, x8, #0 */
	0xd61f0100, /* br x8 */
	0xf9400788, /* ldr x8, [x28, #8] */
	0xb5000048, /* cbnz x8 */
	ARM64_RET,
	0x14000100, /* b */
	NOP,
};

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

TEST(hotspot_arm64_wrapper_has_no_frame_from_leaving_it_to_its_return)
{
	for (size_t i = 0; i < ARRAY_SIZE(code); i++) {
		uint64_t shape = i < 2 || i > 13 ? HOTSPOT_FRAME_WHOLE
				 : i == 2	 ? HOTSPOT_FRAME_ONLY_FP
						 : HOTSPOT_FRAME_NONE;

		assert_int_equal(hotspot_body_shape(BASE + 4 * i, 96), shape);
	}
}
