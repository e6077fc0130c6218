/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file A BME280 on Zephyr's emulated I2C bus, after the register map of Bosch's datasheet.
 *
 * It has sleep and forced mode. Each conversion takes the longest time allowed, and gives the next
 * row of `conversions`. Its SDO is low, so at any other address nothing acknowledges.
 */

#define DT_DRV_COMPAT bosch_bme280

#include <string.h>

#include <zephyr/drivers/emul.h>
#include <zephyr/drivers/i2c.h>
#include <zephyr/drivers/i2c_emul.h>
#include <zephyr/sys/byteorder.h>

#define ADDRESS 0x76

enum {
	CALIB00 = 0x88,
	CALIB25 = 0xA1,
	ID = 0xD0,
	RESET = 0xE0,
	CALIB26 = 0xE1,
	CTRL_HUM = 0xF2,
	STATUS = 0xF3,
	CTRL_MEAS = 0xF4,
	CONFIG = 0xF5,
	PRESS = 0xF7,
	TEMP = 0xFA,
	HUM = 0xFD,
};

#define MEASURING  BIT(3)
#define MODE       BIT_MASK(2)
#define SKIPPED    0x80000
#define SOFT_RESET 0xB6

/* test_sensors.py has the same numbers. dig_T1 to dig_P9, then dig_H1 to dig_H6. */
static const int32_t trim[] = {27504, 26435,  -1000, 36477, -10685, 3024, 2855, 140, -7,
			       15500, -14600, 6000,  75,    362,    0,    313,  50,  30};

static const struct {
	uint32_t temperature;
	uint32_t pressure;
	uint32_t humidity;
} conversions[] = {{519888, 415148, 28000}, {400000, 380000, 33000}};

struct chip {
	uint8_t registers[256];
	uint8_t pointer;
	/** ctrl_hum as it was at the last write to ctrl_meas, which is when it takes effect. */
	uint8_t osrs_h;
	size_t done;
	k_timepoint_t ready;
};

static void put_data(struct chip *chip, uint32_t temperature, uint32_t pressure, uint32_t humidity)
{
	sys_put_be24(temperature << 4, &chip->registers[TEMP]);
	sys_put_be24(pressure << 4, &chip->registers[PRESS]);
	sys_put_be16(humidity, &chip->registers[HUM]);
}

static void reset(struct chip *chip)
{
	const int32_t *h = &trim[12];
	uint8_t *calib26 = &chip->registers[CALIB26];

	memset(chip->registers, 0, sizeof(chip->registers));
	chip->registers[ID] = 0x60;
	for (int i = 0; i < 12; i++) {
		sys_put_le16(trim[i], &chip->registers[CALIB00 + 2 * i]);
	}
	chip->registers[CALIB25] = h[0];
	sys_put_le16(h[1], calib26);
	calib26[2] = h[2];
	/* dig_H4 and dig_H5 have twelve bits each, and their low four share a byte. */
	calib26[3] = h[3] >> 4;
	calib26[4] = (h[4] & 0xF) << 4 | (h[3] & 0xF);
	calib26[5] = h[4] >> 4;
	calib26[6] = h[5];
	put_data(chip, SKIPPED, SKIPPED, SKIPPED >> 4);
}

static uint32_t conversion_us(unsigned int osrs, uint32_t extra_us)
{
	return osrs == 0 ? 0 : (2300 << (MIN(osrs, 5) - 1)) + extra_us;
}

static void start_conversion(struct chip *chip)
{
	uint8_t control = chip->registers[CTRL_MEAS];

	chip->registers[STATUS] = MEASURING;
	chip->ready = sys_timepoint_calc(K_USEC(1250 + conversion_us(control >> 5, 0) +
						conversion_us(control >> 2 & 7, 575) +
						conversion_us(chip->osrs_h, 575)));
}

static void finish_conversion(struct chip *chip)
{
	uint8_t control = chip->registers[CTRL_MEAS];
	size_t row = chip->done++ % ARRAY_SIZE(conversions);

	put_data(chip, control >> 5 != 0 ? conversions[row].temperature : SKIPPED,
		 (control >> 2 & 7) != 0 ? conversions[row].pressure : SKIPPED,
		 chip->osrs_h != 0 ? conversions[row].humidity : SKIPPED >> 4);
	chip->registers[STATUS] = 0;
	chip->registers[CTRL_MEAS] &= ~MODE;
}

static int write_register(struct chip *chip, uint8_t value)
{
	if (chip->pointer == RESET && value == SOFT_RESET) {
		reset(chip);
	} else if (chip->pointer == CTRL_HUM || chip->pointer == CONFIG) {
		chip->registers[chip->pointer] = value;
	} else if (chip->pointer == CTRL_MEAS) {
		if ((value & MODE) == MODE) {
			return -ENOTSUP;
		}
		chip->registers[CTRL_MEAS] = value;
		chip->osrs_h = chip->registers[CTRL_HUM] & 7;
		if ((value & MODE) != 0) {
			start_conversion(chip);
		}
	}
	return 0;
}

/* A write is pairs of register and value. A read goes on from the last register named. */
static int transfer(const struct emul *target, struct i2c_msg *messages, int count, int address)
{
	struct chip *chip = target->data;
	size_t written = 0;
	int ret = address == ADDRESS ? 0 : -EIO;

	if (chip->registers[STATUS] == MEASURING && sys_timepoint_expired(chip->ready)) {
		finish_conversion(chip);
	}
	for (const struct i2c_msg *message = messages; message < messages + count; message++) {
		for (uint32_t i = 0; ret == 0 && i < message->len; i++) {
			if (i2c_is_read_op(message)) {
				message->buf[i] = chip->registers[chip->pointer++];
			} else if (written++ % 2 == 0) {
				chip->pointer = message->buf[i];
			} else {
				ret = write_register(chip, message->buf[i]);
			}
		}
	}
	return ret;
}

static int power_on(const struct emul *target, const struct device *bus)
{
	reset(target->data);
	return 0;
}

static const struct i2c_emul_api api = {.transfer = transfer};

#define DEFINE_CHIP(instance)                                                                      \
	static struct chip chip_##instance;                                                        \
	EMUL_DT_INST_DEFINE(instance, power_on, &chip_##instance, NULL, &api, NULL);

DT_INST_FOREACH_STATUS_OKAY(DEFINE_CHIP)
