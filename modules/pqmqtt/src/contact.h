/* SPDX-License-Identifier: Apache-2.0 */

/* When to shake hands and when to probe. contact.c has the rules. */

#ifndef PQMQTT_SRC_CONTACT_H_
#define PQMQTT_SRC_CONTACT_H_

#include <pqmqtt/publisher.h>

#include "drbg.h"
#include "units.h"

enum pqmqtt_phase {
	PHASE_NONE,
	PHASE_CONFIRMING,
	PHASE_LIVE,
};

enum pqmqtt_step {
	STEP_WAIT,
	STEP_HANDSHAKE,
	STEP_PROBE,
	/* The session has ended: wipe its keys, and ask again. */
	STEP_END,
};

struct pqmqtt_contact {
	const struct pqmqtt_settings *settings;
	struct pqmqtt_drbg *drbg;
	enum pqmqtt_phase phase;
	/* Messages 1 since the last confirmed session. */
	uint8_t attempts;
	uint8_t unanswered;
	/* Replies in this session. */
	uint8_t replies;
	pqmqtt_ticks handshake_at;
	pqmqtt_ticks probe_at;
	pqmqtt_ticks expires_at;
};

void pqmqtt_contact_init(struct pqmqtt_contact *contact, const struct pqmqtt_settings *settings,
			 struct pqmqtt_drbg *drbg);

/* What is due now. It is taken as done. */
enum pqmqtt_step pqmqtt_contact_step(struct pqmqtt_contact *contact, pqmqtt_ticks now);

pqmqtt_ticks pqmqtt_contact_deadline(const struct pqmqtt_contact *contact);

/* Whether the probes that follow a handshake back to back are over. */
bool pqmqtt_contact_is_settled(const struct pqmqtt_contact *contact);

/* The events of the table in contact.c. */
void pqmqtt_contact_link_up(struct pqmqtt_contact *contact);
void pqmqtt_contact_renew(struct pqmqtt_contact *contact);
void pqmqtt_contact_welcome(struct pqmqtt_contact *contact);
void pqmqtt_contact_reply(struct pqmqtt_contact *contact, pqmqtt_ticks now);
void pqmqtt_contact_receipt(struct pqmqtt_contact *contact);
void pqmqtt_contact_probe_by(struct pqmqtt_contact *contact, pqmqtt_ticks when);

#endif /* PQMQTT_SRC_CONTACT_H_ */
