/* SPDX-License-Identifier: Apache-2.0 */

/** @file The two image slots, and MCUboot's flags in them. */

#include "partitions.h"
#include "port.h"

#include <zephyr/dfu/mcuboot.h>
#include <zephyr/init.h>
#include <zephyr/logging/log.h>

LOG_MODULE_DECLARE(pqmqtt, CONFIG_PQMQTT_LOG_LEVEL);

BUILD_ASSERT(CONFIG_PQMQTT_UPLINK_SIZE >= PQMQTT_CHECK_BYTES(FIRMWARE_MLDSA),
	     "CONFIG_PQMQTT_UPLINK_SIZE is too small to check an image under the firmware's key");

static const uint8_t fingerprint[PQMQTT_FINGERPRINT_BYTES] = {FIRMWARE_FINGERPRINT};
static struct pqmqtt_firmware firmware;

static int request_trial(void *context)
{
	const struct pqmqtt_flash *spare = &firmware.spare;
	int ret = 0;

	/* An earlier request may lie there, torn. */
	for (uint32_t sector = DIV_ROUND_UP(firmware.capacity, spare->sector_size);
	     sector < spare->sector_count && ret == 0; sector++) {
		ret = spare->erase(spare->context, sector * spare->sector_size);
	}
	if (ret == 0) {
		pqmqtt_storage_begin(false);
		ret = boot_request_upgrade(BOOT_UPGRADE_TEST);
		pqmqtt_storage_end();
	}
	return ret;
}

static bool is_on_trial(void)
{
	return mcuboot_swap_type() == BOOT_SWAP_TYPE_REVERT;
}

static int confirm(void *context)
{
	pqmqtt_storage_begin(false);
	(void)boot_write_img_confirmed();
	pqmqtt_storage_end();
	return is_on_trial() ? -EIO : 0;
}

static void give_up(struct k_timer *timer)
{
	pqmqtt_hardware_restart();
}

/* An image on trial that never gets the publisher going must not stay either. */
static K_TIMER_DEFINE(unstarted, give_up, NULL);

static int read_running_image(void)
{
	struct mcuboot_img_header header;

	if (boot_read_bank_header(PARTITION_ID(slot0_partition), &header, sizeof(header)) == 0) {
		const struct mcuboot_img_sem_ver *version = &header.h.v1.sem_ver;

		firmware.version =
			PQMQTT_VERSION(version->major, version->minor, version->revision);
	}
	firmware.on_trial = is_on_trial();
	if (firmware.on_trial) {
		k_timer_start(&unstarted, K_SECONDS(CONFIG_PQMQTT_UPDATE_TRIAL_S), K_NO_WAIT);
	}
	return 0;
}

SYS_INIT(read_running_image, APPLICATION, 0);

const struct pqmqtt_firmware *pqmqtt_firmware_open(void)
{
	firmware.capacity = CONFIG_FLASH_LOAD_SIZE - CONFIG_ROM_END_OFFSET;
	firmware.trial_ms = CONFIG_PQMQTT_UPDATE_TRIAL_S * MSEC_PER_SEC;
	firmware.board = CONFIG_BOARD_TARGET;
	firmware.fingerprint = fingerprint;
	firmware.check_ecdsa = pqmqtt_psa_check_ecdsa;
	firmware.request_trial = request_trial;
	firmware.confirm = confirm;
	return pqmqtt_storage_open_spare(&firmware.spare) == 0 ? &firmware : NULL;
}

void pqmqtt_firmware_started(void)
{
	k_timer_stop(&unstarted);
}

bool pqmqtt_firmware_version(uint32_t *version)
{
	*version = firmware.version;
	return true;
}

void pqmqtt_firmware_log(const struct pqmqtt_event *event)
{
	static const char *const phases[] = {
		[PQMQTT_UPDATE_DOWNLOADING] = "downloading",
		[PQMQTT_UPDATE_READY] = "ready for a restart",
		[PQMQTT_UPDATE_TRIAL] = "on trial",
		[PQMQTT_UPDATE_DONE] = "confirmed",
		[PQMQTT_UPDATE_REFUSED] = "refused, as ",
		[PQMQTT_UPDATE_REVERTED] = "reverted, as ",
	};

	LOG_INF("firmware %u.%u.%u: %s%s", event->boot >> 24, event->boot >> 16 & 0xFF,
		event->boot & 0xFFFF, phases[event->count],
		event->samples != PQMQTT_FAULT_NONE ? pqmqtt_update_fault_text(event->samples)
						    : "");
}
