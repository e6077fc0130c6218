/* SPDX-License-Identifier: Apache-2.0 */

/** @file MCUboot's hooks. An image must pass ML-DSA here, and then MCUboot's own ECDSA. */

#include <zephyr/devicetree.h>
#include <zephyr/sys/printk.h>

#include <bootutil/bootutil.h>
#include <bootutil/boot_hooks.h>
#include <bootutil/fault_injection_hardening.h>
#include <sysflash/sysflash.h>

#include "update/check.h"

/* A swap moves the image up by one sector, and keeps its record in another. */
#define RESERVED_BYTES (2 * DT_PROP(DT_CHOSEN(zephyr_flash), erase_block_size))

static int read_area(void *area, uint32_t offset, void *data, size_t len)
{
	return flash_area_read(area, (off_t)offset, data, len);
}

static enum pqmqtt_update_fault check(const struct flash_area *area)
{
	static const uint8_t fingerprint[PQMQTT_FINGERPRINT_BYTES] = {FIRMWARE_FINGERPRINT};
	static uint8_t scratch[PQMQTT_CHECK_BYTES(FIRMWARE_MLDSA)] __aligned(4);
	const struct pqmqtt_firmware firmware = {
		.spare = {.read = read_area, .context = (void *)area},
		.capacity = area->fa_size - RESERVED_BYTES,
		.board = CONFIG_BOARD_TARGET,
		.fingerprint = fingerprint,
	};
	struct pqmqtt_firmware_facts facts;

	return pqmqtt_firmware_check(&firmware, area->fa_size, scratch, sizeof(scratch), &facts);
}

fih_ret boot_image_check_hook(int img_index, int slot)
{
	const struct flash_area *area;
	enum pqmqtt_update_fault fault = PQMQTT_FAULT_FLASH;

	if (flash_area_open(flash_area_id_from_multi_image_slot(img_index, slot), &area) == 0) {
		fault = check(area);
		flash_area_close(area);
	}
	if (fault != PQMQTT_FAULT_NONE) {
		printk("The image in slot %d is refused, as %s\n", slot,
		       pqmqtt_update_fault_text(fault));
		FIH_RET(FIH_FAILURE);
	}
	FIH_RET(FIH_BOOT_HOOK_REGULAR);
}

/* MCUboot needs all of its hooks, or none. */

int boot_read_image_header_hook(int img_index, int slot, struct image_header *img_head)
{
	return BOOT_HOOK_REGULAR;
}

int boot_perform_update_hook(int img_index, struct image_header *img_head,
			     const struct flash_area *area)
{
	return BOOT_HOOK_REGULAR;
}

int boot_read_swap_state_primary_slot_hook(int image_index, struct boot_swap_state *state)
{
	return BOOT_HOOK_REGULAR;
}

int boot_copy_region_post_hook(int img_index, const struct flash_area *area, size_t size)
{
	return 0;
}
