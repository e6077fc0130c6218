/* SPDX-License-Identifier: Apache-2.0 */

#include <pqmqtt/update.h>

const char *pqmqtt_update_fault_text(enum pqmqtt_update_fault fault)
{
	static const char *const texts[] = {
		[PQMQTT_FAULT_NONE] = "no fault",
		[PQMQTT_FAULT_MALFORMED] = "it is cut, or is no firmware image",
		[PQMQTT_FAULT_TOO_LARGE] = "it is too large for the slot",
		[PQMQTT_FAULT_UNSIGNED] = "it is not signed",
		[PQMQTT_FAULT_NO_MLDSA] = "it has no ML-DSA signature",
		[PQMQTT_FAULT_NO_ECDSA] = "it has no ECDSA signature",
		[PQMQTT_FAULT_OTHER_KEYS] = "it is signed with other keys",
		[PQMQTT_FAULT_BAD_MLDSA] = "its ML-DSA signature fails",
		[PQMQTT_FAULT_BAD_ECDSA] = "its ECDSA signature fails",
		[PQMQTT_FAULT_OTHER_BOARD] = "it is for another board",
		[PQMQTT_FAULT_NOT_NEWER] = "it is not newer",
		[PQMQTT_FAULT_FLASH] = "the flash failed",
		[PQMQTT_FAULT_WITHDRAWN] = "the site withdrew it",
		[PQMQTT_FAULT_BOOT_LOADER] = "the boot loader refused it",
		[PQMQTT_FAULT_CRASHED] = "it crashed or hung",
		[PQMQTT_FAULT_NO_RECEIPT] = "none of its samples got a receipt",
		[PQMQTT_FAULT_RESET] = "it was reset before it had a receipt",
	};

	return (size_t)fault < sizeof(texts) / sizeof(texts[0]) ? texts[fault] : "an unknown fault";
}
