/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The RP2040's second core, as the helper of pqc_mldsa_sign_dual(). It needs no OS.
 *
 * Core 1 is launched for each signature and reset after it. The rest of the time it sleeps in the
 * boot ROM, as it does after power-up, so a flash write, a restart or an update finds it there.
 *
 * While it signs, its MPU shuts it out of the flash. So core1.c and all that pqc_mldsa_help()
 * reaches must lie in SRAM; otherwise core 1 faults, and never answers.
 */

#ifndef PQMQTT_RP2040_CORE1_H_
#define PQMQTT_RP2040_CORE1_H_

#include <pqcrypto/mldsa.h>

/** Returns false, within milliseconds, if core 1 does not start. @p stack_top is aligned to 8. */
bool pqmqtt_core1_start(struct pqc_mldsa_race *race, void *stack_top);

/** Whether it has done its share. Its answer is an event, and raises SIO_IRQ_PROC0. */
bool pqmqtt_core1_has_answered(void);

/** Sends it back to the boot ROM, whatever it was doing. Any context may call it. */
void pqmqtt_core1_reset(void);

#endif /* PQMQTT_RP2040_CORE1_H_ */
