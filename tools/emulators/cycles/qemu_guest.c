/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The program that qemu.py starts, on a Cortex-M4, an M33 or RV32. It reads a request and the start
 * of its arena, makes the call, and writes back a reply and the arena.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct request {
	uint32_t (*function)(uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
			     uint32_t);
	uint32_t arena_bytes;
	uint32_t words[8];
};

struct reply {
	uint32_t result;
	/* What the call took, on the Cortex-M4 alone. Both counts of ticks wrap. */
	uint32_t ticks_25mhz;
	uint32_t ticks_100hz;
	uint32_t stack_bytes;
};

_Alignas(32) uint8_t guest_arena[1 << 20];

static uint32_t call(const struct request *request)
{
	const uint32_t *w = request->words;

	return request->function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
}

#ifdef __riscv

enum {
	SYS_EXIT = 93,
	SYS_READ = 63,
	SYS_WRITE = 64
};

static long linux_call(long number, long fd, void *data, size_t len)
{
	register long a0 __asm__("a0") = fd;
	register void *a1 __asm__("a1") = data;
	register size_t a2 __asm__("a2") = len;
	register long a7 __asm__("a7") = number;

	__asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
	return a0;
}

static void stop(void)
{
	linux_call(SYS_EXIT, 0, NULL, 0);
}

static long move(bool output, void *data, size_t len)
{
	return linux_call(output ? SYS_WRITE : SYS_READ, output, data, len);
}

static void serve(const struct request *request, struct reply *reply)
{
	reply->result = call(request);
}

/* This build has newlib's headers and no C library. `volatile` keeps each loop from becoming a
 * call to the function that it is in.
 */

void *memcpy(void *to, const void *from, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
	}
	return to;
}

void *memmove(void *to, const void *from, size_t len)
{
	for (size_t done = 0; done < len; done++) {
		size_t i = (uintptr_t)to < (uintptr_t)from ? done : len - 1 - done;

		((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
	}
	return to;
}

void *memset(void *to, int value, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		((volatile uint8_t *)to)[i] = (uint8_t)value;
	}
	return to;
}

int memcmp(const void *a, const void *b, size_t len)
{
	int difference = 0;

	for (size_t i = 0; i < len && difference == 0; i++) {
		difference = ((const volatile uint8_t *)a)[i] - ((const uint8_t *)b)[i];
	}
	return difference;
}

#else

/* Arm's semihosting calls. */
enum {
	SYS_OPEN = 0x01,
	SYS_WRITE = 0x05,
	SYS_READ = 0x06,
	SYS_EXIT = 0x18
};

void guest_main(void);

static long semihost(long number, uintptr_t a, uintptr_t b, uintptr_t c)
{
	uintptr_t block[] = {a, b, c};
	register long r0 __asm__("r0") = number;
	register uintptr_t *r1 __asm__("r1") = block;

	__asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
	return r0;
}

static void stop(void)
{
	semihost(SYS_EXIT, 0, 0, 0);
}

static long move(bool output, void *data, size_t len)
{
	static long handles[2];

	if (handles[output] == 0) {
		/* ":tt" is standard input in mode 0 ("r"), and standard output in mode 4 ("w"). */
		handles[output] = semihost(SYS_OPEN, (uintptr_t) ":tt", output ? 4 : 0, 3);
	}
	return (long)len -
	       semihost(output ? SYS_WRITE : SYS_READ, handles[output], (uintptr_t)data, len);
}

/* Two counters of the MPS2's FPGA (Arm's application note 386). The M33's calls are not timed. */
#ifdef __ARM_ARCH_8M_MAIN__
#define RAM      0x38000000
#define CLK100HZ 0
#define COUNTER  0
#else
#define RAM      0x20000000
#define CLK100HZ (*(volatile uint32_t *)0x40028014)
#define COUNTER  (*(volatile uint32_t *)0x40028018)
#endif

__attribute__((used, section(".vectors"))) static const struct {
	uint32_t stack_top;
	void (*reset)(void);
	void (*nmi)(void);
	void (*hard_fault)(void);
} vectors = {RAM + 0x24000, guest_main, stop, stop};

#define STACK_BOTTOM ((volatile uint32_t *)RAM)
#define PAINT        0xA5C3965AU

/* One instruction. Calling it shows what serve() adds to a count. */
__attribute__((naked)) void guest_nothing(void)
{
	__asm__("bx lr");
}

/* Flattened, so that the function starts with the stack pointer that is read here. */
__attribute__((flatten)) static void serve(const struct request *request, struct reply *reply)
{
	volatile uint32_t *word;
	uint32_t *sp;

	__asm__ volatile("mov %0, sp" : "=r"(sp));
	for (word = STACK_BOTTOM; word < sp; word++) {
		*word = PAINT;
	}

	uint32_t coarse = CLK100HZ;
	uint32_t fine = COUNTER;

	reply->result = call(request);
	reply->ticks_25mhz = COUNTER - fine;
	reply->ticks_100hz = CLK100HZ - coarse;
	for (word = STACK_BOTTOM; word < sp && *word == PAINT; word++) {
	}
	reply->stack_bytes = sizeof(*word) * (sp - word);
}

#endif

/* Reads standard input or writes standard output. Ends the program when the pipe closes. */
static void transfer(bool output, void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		long moved = move(output, (uint8_t *)data + done, len - done);

		if (moved <= 0) {
			stop();
		}
		done += moved;
	}
}

void guest_main(void)
{
	static struct request request;
	static struct reply reply;

#ifndef __riscv
	/* CPACR. pqm4 uses the floating-point registers as memory. */
	*(volatile uint32_t *)0xe000ed88 = 0xf << 20;
#endif
	for (;;) {
		transfer(false, &request, sizeof(request));
		transfer(false, guest_arena, request.arena_bytes);
		serve(&request, &reply);
		transfer(true, &reply, sizeof(reply));
		transfer(true, guest_arena, request.arena_bytes);
	}
}
