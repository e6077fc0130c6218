/* SPDX-License-Identifier: Apache-2.0 */

/* The memory behind newlib's malloc in a bare image. One file of each image includes this. */

#ifndef BENCH_HEAP_H_
#define BENCH_HEAP_H_

#include <stddef.h>
#include <stdint.h>

#ifndef HEAP_BYTES
#define HEAP_BYTES 32768
#endif

/* Static, so `make bench` counts its use in the stack column. */
static _Alignas(8) uint8_t heap[HEAP_BYTES];

void *_sbrk(ptrdiff_t increment) /* NOLINT(bugprone-reserved-identifier) */
{
	static size_t used;

	if (used + increment > sizeof(heap)) {
		return (void *)-1;
	}
	used += increment;
	return heap + (used - increment);
}

/* malloc asks for whole pages, but writes a header just above the highest block that it gave. */
size_t heap_peak(void)
{
	size_t bytes = sizeof(heap);

	while (bytes > 0 && heap[bytes - 1] == 0) {
		bytes--;
	}
	return (bytes + 3) / 4 * 4;
}

#endif /* BENCH_HEAP_H_ */
