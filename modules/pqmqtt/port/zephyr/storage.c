/* SPDX-License-Identifier: Apache-2.0 */

/** @file The partitions, on Zephyr's flash map. */

#include "partitions.h"
#include "port.h"

#include <zephyr/drivers/flash.h>

#define IMAGE_BYTES MIN(DT_REG_SIZE(DT_NODELABEL(pqmqtt_provision_partition)), PQMQTT_PROVISION_MAX)

struct partition {
	const struct flash_area *area;
	size_t sector_size;
};

void pqmqtt_storage_begin(bool erase)
{
	pqmqtt_link_pause(erase);
}

void pqmqtt_storage_end(void)
{
	pqmqtt_hardware_restore_flash_clock();
	pqmqtt_link_resume();
}

static int partition_read(void *context, uint32_t offset, void *data, size_t len)
{
	const struct partition *partition = context;

	return flash_area_read(partition->area, (off_t)offset, data, len);
}

static int partition_write(void *context, uint32_t offset, const void *data, size_t len)
{
	const struct partition *partition = context;
	int ret;

	pqmqtt_storage_begin(false);
	ret = flash_area_write(partition->area, (off_t)offset, data, len);
	pqmqtt_storage_end();
	return ret;
}

static int partition_erase(void *context, uint32_t offset)
{
	const struct partition *partition = context;
	int ret;

	pqmqtt_storage_begin(true);
	ret = flash_area_flatten(partition->area, (off_t)offset, partition->sector_size);
	pqmqtt_storage_end();
	return ret;
}

static int partition_open(struct pqmqtt_flash *flash, struct partition *partition, uint8_t id)
{
	struct flash_pages_info first;
	struct flash_pages_info last;
	const struct flash_area *area;
	const struct device *device;
	int ret = flash_area_open(id, &area);

	if (ret < 0) {
		return ret;
	}
	device = flash_area_get_device(area);
	if (flash_get_page_info_by_offs(device, area->fa_off, &first) < 0 ||
	    flash_get_page_info_by_offs(device, area->fa_off + (off_t)area->fa_size - 1, &last) <
		    0 ||
	    first.start_offset != area->fa_off || first.size != last.size ||
	    flash_area_erased_val(area) != 0xFF ||
	    flash_area_align(area) > PQMQTT_FLASH_WRITE_SIZE_MAX) {
		return -EINVAL;
	}
	*partition = (struct partition){.area = area, .sector_size = first.size};
	*flash = (struct pqmqtt_flash){
		.read = partition_read,
		.write = partition_write,
		.erase = partition_erase,
		.context = partition,
		.sector_size = first.size,
		.sector_count = area->fa_size / first.size,
		.write_size = flash_area_align(area),
	};
	return 0;
}

int pqmqtt_storage_open(struct pqmqtt_platform *platform)
{
	static struct partition partitions[3];
	int ret = partition_open(&platform->state, &partitions[0],
				 PARTITION_ID(pqmqtt_state_partition));

	if (ret == 0) {
		ret = partition_open(&platform->outbox, &partitions[1],
				     PARTITION_ID(pqmqtt_outbox_partition));
	}
#ifdef CONFIG_PQMQTT_COMMANDS
	if (ret == 0) {
		ret = partition_open(&platform->settings, &partitions[2],
				     PARTITION_ID(pqmqtt_settings_partition));
	}
#endif
	return ret;
}

#ifdef CONFIG_PQMQTT_UPDATE
int pqmqtt_storage_open_spare(struct pqmqtt_flash *flash)
{
	static struct partition partition;

	return partition_open(flash, &partition, PARTITION_ID(slot1_partition));
}
#endif

int pqmqtt_storage_image(const uint8_t **image, size_t *len)
{
	*len = IMAGE_BYTES;
#ifdef CONFIG_PQMQTT_PROVISION_MAPPED
	*image = (const uint8_t *)PARTITION_ADDRESS(pqmqtt_provision_partition);
	return 0;
#else
	static uint8_t copy[IMAGE_BYTES];
	const struct flash_area *area;
	int ret = flash_area_open(PARTITION_ID(pqmqtt_provision_partition), &area);

	*image = copy;
	return ret < 0 ? ret : flash_area_read(area, 0, copy, sizeof(copy));
#endif
}
