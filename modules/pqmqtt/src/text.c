/* SPDX-License-Identifier: Apache-2.0 */

/* The core's words for people. */

#include <errno.h>

#include <pqmqtt/publisher.h>

const char *pqmqtt_mode_name(enum pqmqtt_mode mode)
{
	static const char *const names[PQMQTT_MODE_COUNT] = {
		[PQMQTT_MODE_SIGNED_SEALED] = "signed-sealed",
		[PQMQTT_MODE_SIGNED] = "signed",
		[PQMQTT_MODE_SEALED] = "sealed",
		[PQMQTT_MODE_SIGN_LATER] = "sign-later",
		[PQMQTT_MODE_PLAIN] = "plain",
	};

	return (unsigned int)mode < PQMQTT_MODE_COUNT ? names[mode] : "unknown";
}

const char *pqmqtt_provision_strerror(int error)
{
	switch (error) {
	case -ENOENT:
		return "there is no provisioning image: make one with `pqmqtt provision`";
	case -ENOTSUP:
		return "the provisioning image is of a newer version: update this program";
	default:
		return "the provisioning image is damaged: copy it again, or make a new one with "
		       "`pqmqtt provision`";
	}
}

const char *pqmqtt_publisher_strerror(int error)
{
	switch (error) {
	case -EAGAIN:
		return "a new device numbers no sample before its first session: start the "
		       "subscriber";
	case -EBADMSG:
		return "the readings are malformed: build them with pqmqtt/readings.h";
	case -EILSEQ:
		return "the site's key in the provisioning image is not valid: provision again";
	case -EINVAL:
		return "a buffer or a flash partition has a size that is not allowed: see "
		       "pqmqtt/platform.h";
	case -EIO:
		return "the storage cannot be read or written: check the flash or the disk";
	case -EMSGSIZE:
		return "the sample is too large: split its readings";
	case -ENODATA:
		return "the noise source fails its health tests, so a blank device can safely "
		       "neither make keys nor shake hands: replace the board";
	case -ENOMEM:
	case -ENOSYS:
		return "this build lacks the provisioned algorithms: build it for them, or "
		       "provision others";
	case -ENOSPC:
		return "the outbox is full and set to refuse: restore the link to the subscriber";
	case -ENOTSUP:
		return "the storage has a newer format or another size: use the program that wrote "
		       "it, or erase it";
	case -EPERM:
		return "the storage holds samples of another device or site, which are kept and "
		       "not "
		       "sent: deliver them with that device's image, use other storage, or erase "
		       "it";
	case -EOVERFLOW:
		return "the sample numbers are used up: provision the device under a new name";
	default:
		return "a cryptographic call failed: check the build's mbedTLS options";
	}
}

const char *pqmqtt_event_text(enum pqmqtt_event_type type)
{
	switch (type) {
	case PQMQTT_EVENT_FRAMES_SHRUNK:
		return "large frames get no receipt, so smaller ones are sent: check the broker's "
		       "limit on a message's size";
	case PQMQTT_EVENT_TOO_LARGE:
		return "the frame of a single sample gets no receipt, though the subscriber "
		       "answers: "
		       "raise the broker's limit on a message's size, or see why the subscriber "
		       "rejects it";
	case PQMQTT_EVENT_BOOTS_USED_UP:
		return "the site says that this device's boot numbers are used up: provision it "
		       "under a new name";
	case PQMQTT_EVENT_COMMANDS_USED_UP:
		return "the site says that this device's command numbers are used up: provision it "
		       "under a new name to send it commands";
	case PQMQTT_EVENT_UPDATE:
		return "an update has moved on: see `pqmqtt devices`";
	default:
		return NULL;
	}
}
