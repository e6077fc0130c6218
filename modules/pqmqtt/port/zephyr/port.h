/* SPDX-License-Identifier: Apache-2.0 */

/** @file What the port's files offer each other. */

#ifndef PQMQTT_ZEPHYR_PORT_H_
#define PQMQTT_ZEPHYR_PORT_H_

#include "link.h"

#include <pqmqtt/client.h>
#include <pqmqtt/update.h>

#define LARGEST_MLDSA                                                                              \
	(IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_87)   ? PQC_MLDSA_87                                     \
	 : IS_ENABLED(CONFIG_PQCRYPTO_MLDSA_65) ? PQC_MLDSA_65                                     \
						: PQC_MLDSA_44)
#define LARGEST_MLKEM                                                                              \
	(IS_ENABLED(CONFIG_PQCRYPTO_MLKEM_1024)  ? PQC_MLKEM_1024                                  \
	 : IS_ENABLED(CONFIG_PQCRYPTO_MLKEM_768) ? PQC_MLKEM_768                                   \
						 : PQC_MLKEM_512)

#ifdef CONFIG_PQMQTT_COMMANDS
#define DOWNLINK_SIZE                                                                              \
	MAX(PQMQTT_DOWNLINK_MIN(LARGEST_MLKEM),                                                    \
	    PQMQTT_MANAGED_DOWNLINK_MIN(LARGEST_MLDSA, LARGEST_MLKEM))
#else
#define DOWNLINK_SIZE PQMQTT_DOWNLINK_MIN(LARGEST_MLKEM)
#endif

/* A host's process cannot start itself again. */
#define CAN_RESTART (IS_ENABLED(CONFIG_REBOOT) && !IS_ENABLED(CONFIG_ARCH_POSIX))

/** No thread sleeps longer, so each feeds the watchdog and sees what changed. */
#define LONGEST_SLEEP_MS 1000

/* network.c */

void pqmqtt_network_start(void);

/** How far the last attempt got. */
struct verdict {
	/** The last restart before it. */
	atomic_val_t restart;
	/** What failed, or NULL. */
	const struct problem *problem;
};

struct verdict pqmqtt_network_verdict(void);

/* storage.c */

/** Gives the provisioning partition's bytes, which stay valid. */
int pqmqtt_storage_image(const uint8_t **image, size_t *len);
int pqmqtt_storage_open(struct pqmqtt_platform *platform);
int pqmqtt_storage_open_spare(struct pqmqtt_flash *flash);

/** These go round every write or erase. */
void pqmqtt_storage_begin(bool erase);
void pqmqtt_storage_end(void);

/* firmware.c, or but for the first, no_firmware.c */

/** NULL if the spare slot cannot be used. */
const struct pqmqtt_firmware *pqmqtt_firmware_open(void);
/** The core now keeps the time of a trial. */
void pqmqtt_firmware_started(void);
bool pqmqtt_firmware_version(uint32_t *version);
void pqmqtt_firmware_log(const struct pqmqtt_event *event);

/* hardware_*.c, which also has pqmqtt_client_uptime_us() */

int pqmqtt_hardware_noise(void *context, uint8_t *out, size_t len);
int pqmqtt_hardware_reset_cause(uint32_t *cause);
FUNC_NORETURN void pqmqtt_hardware_restart(void);

#ifdef CONFIG_PQMQTT_RP2040_FAST_FLASH
/** Follows each flash write or erase. */
void pqmqtt_hardware_restore_flash_clock(void);
#else
static inline void pqmqtt_hardware_restore_flash_clock(void)
{
}
#endif

/* second_core_rp2040.c, for CONFIG_PQMQTT_SIGN_DUAL */

extern const struct pqc_mldsa_helper pqmqtt_second_core;
uint32_t pqmqtt_second_core_failures(void);

/* supervision.c */

/** In the order of the health TLV's stack fields. */
enum watched_thread {
	THREAD_CRYPTO,
	THREAD_NETWORK,
	THREAD_APPLICATION,
	THREAD_COUNT
};

/** Feeds the calling thread's watchdog, which the first call starts. */
void pqmqtt_supervision_feed(enum watched_thread which);
bool pqmqtt_supervision_health(enum pqmqtt_health_field field, uint32_t *value);

#endif /* PQMQTT_ZEPHYR_PORT_H_ */
