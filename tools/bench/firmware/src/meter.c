/* SPDX-License-Identifier: Apache-2.0 */

#include "meter.h"

#include <errno.h>

#include <zephyr/kernel.h>

static K_THREAD_STACK_DEFINE(stack, CONFIG_BENCH_STACK_SIZE);
static struct k_thread thread;

struct call {
	int (*function)(void);
	int result;
	uint32_t cycles;
	uintptr_t top;
};

static void enter(void *argument, void *unused1, void *unused2)
{
	struct call *call = argument;

	call->top = (uintptr_t)__builtin_frame_address(0);

	/* Interrupts stay on: SysTick has 24 bits, and its handler counts the wraps. */
	const uint32_t start = k_cycle_get_32();

	call->result = call->function();
	call->cycles = k_cycle_get_32() - start;
}

int meter_run(int (*function)(void), struct cost *cost)
{
	struct call call = {.function = function};
	size_t unused;

	k_thread_create(&thread, stack, K_THREAD_STACK_SIZEOF(stack), enter, &call, NULL, NULL,
			K_HIGHEST_APPLICATION_THREAD_PRIO, 0, K_NO_WAIT);
	k_thread_join(&thread, K_FOREVER);
	if (k_thread_stack_space_get(&thread, &unused) != 0 || unused == 0) {
		return -ENOMEM;
	}
	if (cost != NULL) {
		const uintptr_t bottom = (uintptr_t)K_THREAD_STACK_BUFFER(stack);

		*cost = (struct cost){call.cycles, call.top - bottom - unused};
	}
	return call.result;
}
